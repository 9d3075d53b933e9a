#pragma once

#include "base/bytes.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

// The file does not give its unit. This is that of Linux, Android, iOS and macOS.
constexpr double kPosixTicksPerSecond = 1e9;

inline bool is_etdump(const Bytes& file) { return file.has_at(8, "ED00"); }

Recording read_etdump(const Bytes& file, double ticks_per_second = kPosixTicksPerSecond);

}  // namespace modelwhy::executorch
