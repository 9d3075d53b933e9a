#include "traces/coreml/record.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/limits.h"
#include "formats/coreml/read/mil_text.h"
#include "traces/coreml/formats.h"
#include "traces/evidence_file.h"

namespace modelwhy::coreml {
namespace {

using Reader = Record (*)(std::string_view, const std::string&);

// An .mlperf is a folder.
std::string file_of(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable)
             ? (std::filesystem::path(path) / "report.json").string()
             : path;
}

Reader reader_of(std::string_view text) {
  const std::string_view start = text.substr(0, kEvidenceStart);
  const auto has = [&](std::string_view mark) {
    return start.find(mark) != std::string_view::npos;
  };
  if (has({"\0", 1})) return nullptr;  // a model, which may hold any text
  if (mil::is_text(without_byte_order_mark(text)))
    return has("Launch_") || has("SelectedBackend = ") ? read_analytics : nullptr;
  if (has("\"coremltools\":") && has("\"Core ML ")) return read_mac_profile;
  if (has("\"deviceResults\"") || has("\"deviceInfo\"")) return read_xcode_report;
  if (has("\"infos\"")) return read_plan_json;
  if (has("est_time_0")) return read_plan_csv;
  if (has("BackendSupport =")) return read_detailed_log;
  return has(", device <ML") ? read_plan_log : nullptr;
}

}  // namespace

bool is_record(const std::string& path) {
  return reader_of(start_of_evidence(file_of(path)).text()) != nullptr;
}

Record read_record(const std::string& path, const std::string& function) {
  return within(file_of(path), [&] {
    const Bytes file = evidence_in(file_of(path));
    const Reader reader = reader_of(file.text());
    if (reader == nullptr) fail("is not a Core ML plan or report");
    Record record = reader(without_byte_order_mark(file.text()), function);
    require_within_limit(record.ops.size(), kMostModelOps, "ops");
    if (record.ops.empty() && !record.times && !record.mac) fail("records no ops");
    record.path = path;
    record.file_bytes = file.size();
    return record;
  });
}

}  // namespace modelwhy::coreml
