#include "tasks/evidence.h"

#include "base/error.h"
#include "tasks/saved_profile.h"
#include "traces/executorch/etdump.h"
#include "traces/executorch/recording_file.h"
#include "traces/stacks/reader.h"

namespace modelwhy {
namespace {

// False if `path` is not evidence.
bool take_evidence(const std::string& path, const ModelOptions& options, GivenFiles& files) {
  const bool is_saved = is_saved_profile(path);
  if (is_saved || executorch::is_recording(path)) {
    const std::string earlier = files.has_times() ? files.timed_path() : "";
    if (is_saved) {
      files.saved = read_saved_profile(path);
    } else {
      files.recording = std::make_shared<Recording>(executorch::read_recording(
          path, options.ticks_per_second.value_or(executorch::kPosixTicksPerSecond)));
    }
    if (!earlier.empty())
      fail("{} and {} both hold timings; give one, or use `modelwhy compare`", earlier, path);
  } else if (executorch::is_etrecord(path)) {
    files.etrecord = std::make_shared<executorch::EtRecord>(executorch::read_etrecord(path));
  } else if (coreml::is_record(path)) {
    files.records.push_back(coreml::read_record(path, options.method));
  } else if (is_stacks(path)) {
    files.stack_paths.push_back(path);
  } else {
    return false;
  }
  return true;
}

}  // namespace

GivenFiles sort_files(const ModelOptions& options) {
  std::vector<std::string> paths = options.more_paths;
  paths.insert(paths.begin(), options.path);
  GivenFiles files;
  for (const std::string& path : paths) {
    if (take_evidence(path, options, files)) continue;
    require_model(path);
    files.models.push_back(path);
  }
  return files;
}

}  // namespace modelwhy
