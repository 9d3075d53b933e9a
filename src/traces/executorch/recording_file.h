#pragma once

#include "profile/recording.h"

namespace modelwhy::executorch {

// An ETDump or the Inspector's table, also alone in a zip archive, as issues have them attached.
bool is_recording(const std::string& path);
Recording read_recording(const std::string& path, double ticks_per_second);

}  // namespace modelwhy::executorch
