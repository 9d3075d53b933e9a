#pragma once

#include <cstdint>

#include "profile/activity.h"

namespace modelwhy {

// How far a frame's activity holds for the frames that it calls, and against those that call it.
enum class Role : uint8_t {
  Unknown,
  Kernel,     // it holds for the frame, and for callees that say nothing of themselves
  Helper,     // serves many kernels, so the kernel that called it decides
  Pool,       // a thread pool: it waits if it is itself running, and otherwise only passes work on
  Blocked,    // asleep on a lock or a timer
  Framework,  // it holds for the frame alone, and no caller speaks for its callees
};

// What one frame says, without its callers.
struct FrameFacts {
  Role role = Role::Unknown;
  Activity activity = Activity::Other;
  bool is_scalar_microkernel = false;
  bool is_portable_kernel = false;  // and has an optimized twin
  bool is_optimized_kernel = false;
  bool is_accessor = false;
};

FrameFacts facts_of(const Frame& frame);

}  // namespace modelwhy
