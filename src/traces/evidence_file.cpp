#include "traces/evidence_file.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/zip.h"

namespace modelwhy {
namespace {

Bytes contents_of(const std::string& path, uint64_t most_bytes) {
  const Bytes file = map_input(path);
  if (!Zip::is_one(file))
    return file.slice(0, std::min<uint64_t>(file.size(), most_bytes), "the start");
  Zip zip(file);
  if (zip.members().size() != 1) return {};
  Bytes member = zip.read_start(zip.members()[0], most_bytes);
  return Zip::is_one(member) || foreign_verdict(member) ? Bytes() : member;
}

}  // namespace

Bytes evidence_in(const std::string& path) { return contents_of(path, UINT64_MAX); }

Bytes start_of_evidence(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return {};
  return within(path, [&] { return contents_of(path, kEvidenceStart); });
}

}  // namespace modelwhy
