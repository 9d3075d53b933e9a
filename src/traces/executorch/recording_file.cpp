#include "traces/executorch/recording_file.h"

#include <filesystem>

#include "base/error.h"
#include "coreml/read/folder.h"
#include "traces/executorch/etdump.h"
#include "traces/executorch/inspector_table.h"

namespace modelwhy::executorch {
namespace {

Bytes contents_of(const std::string& path) {
  Bytes file = Bytes::map_file(path);
  if (!coreml::is_zip(file)) return file;
  const coreml::Folder archive = coreml::Folder::of_zip(file);
  std::vector<std::string> members = archive.list();
  std::erase_if(members, [](const std::string& name) { return name.starts_with("__MACOSX/"); });
  return members.size() == 1 ? archive.read(members[0]) : Bytes();
}

}  // namespace

bool is_recording(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return false;
  const Bytes file = within(path, [&] { return contents_of(path); });
  return is_etdump(file) || is_inspector_table(file.text());
}

Recording read_recording(const std::string& path, double ticks_per_second) {
  return within(path, [&] {
    const Bytes file = contents_of(path);
    Recording recording =
        is_etdump(file) ? read_etdump(file, ticks_per_second) : read_inspector_table(file.text());
    recording.path = path;
    recording.file_bytes = std::filesystem::file_size(path);
    return recording;
  });
}

}  // namespace modelwhy::executorch
