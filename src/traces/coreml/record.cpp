#include "traces/coreml/record.h"

#include <algorithm>
#include <filesystem>

#include "base/bytes.h"
#include "base/error.h"
#include "coreml/read/mil_text.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

using Reader = Record (*)(std::string_view, const std::string&);

// An .mlperf is a folder.
std::string file_of(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) ? path + "/report.json" : path;
}

Reader reader_of(std::string_view text) {
  constexpr size_t kSearched = 1U << 20U;
  const std::string_view start = text.substr(0, kSearched);
  const auto has = [&](std::string_view mark) {
    return start.find(mark) != std::string_view::npos;
  };
  if (has({"\0", 1})) return nullptr;  // a model, which may hold any text
  if (mil::is_text(text))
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
  std::error_code unreadable;
  const std::string file = file_of(path);
  return std::filesystem::is_regular_file(file, unreadable) &&
         within(file, [&] { return reader_of(Bytes::map_file(file).text()) != nullptr; });
}

Record read_record(const std::string& path, const std::string& function) {
  return within(file_of(path), [&] {
    const Bytes file = Bytes::map_file(file_of(path));
    const Reader reader = reader_of(file.text());
    if (reader == nullptr) fail("is not a Core ML plan or report");
    Record record = reader(file.text(), function);
    if (record.ops.empty() && !record.times && !record.mac) fail("records no ops");
    record.path = path;
    record.file_bytes = file.size();
    return record;
  });
}

}  // namespace modelwhy::coreml
