#include "traces/executorch/recording_file.h"

#include <filesystem>

#include "base/error.h"
#include "traces/evidence_file.h"
#include "traces/executorch/etdump.h"
#include "traces/executorch/inspector_table.h"

namespace modelwhy::executorch {

bool is_recording(const std::string& path) {
  const Bytes start = start_of_evidence(path);
  return is_etdump(start) || is_inspector_table(start.text());
}

Recording read_recording(const std::string& path, double ticks_per_second) {
  return within(path, [&] {
    const Bytes file = evidence_in(path);
    if (!is_etdump(file) && !is_inspector_table(file.text()))
      fail("is not an ETDump or a table of the Inspector");
    Recording recording =
        is_etdump(file) ? read_etdump(file, ticks_per_second) : read_inspector_table(file.text());
    recording.path = path;
    recording.file_bytes = std::filesystem::file_size(path);
    return recording;
  });
}

}  // namespace modelwhy::executorch
