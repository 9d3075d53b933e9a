#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/stacks.h"

// What sampled code was doing. It is told from the names of functions, so it is a heuristic.
namespace modelwhy {

enum class Activity : uint8_t {
  MatrixMatrix,
  MatrixVector,
  Convolution,
  Elementwise,
  Reduction,
  Copy,
  Waiting,
  Overhead,  // interpreters, dispatch and allocation
  System,    // the operating system's kernel, such as page faults
  NoSymbols,
  Other,
};

// As in JSON: "matrix-vector".
std::string_view name_of(Activity activity);
// To follow "goes to": "matrix-vector products".
std::string_view phrase_for(Activity activity);

// What a stack shows of how the runtime was built or set up.
enum class Sign : uint8_t {
  ScalarMicrokernels,  // XNNPACK runs without vector instructions
  PortableKernels,     // ExecuTorch runs a reference kernel that has an optimized twin
  DebugBuild,          // trivial accessors were not inlined
  SpinningThreads,     // a thread pool burns time without work
};

// As in JSON: "debug-build".
std::string_view name_of(Sign sign);

struct SignSeen {
  Sign sign;
  FrameId frame;
};

class Classifier {
 public:
  explicit Classifier(const std::vector<Frame>& frames);
  ~Classifier();

  // `stack` is outermost first, and is judged as if its last frame were running.
  Activity activity_of(std::span<const FrameId> stack) const;
  // The kernel that the last frame is, or works for.
  std::optional<FrameId> kernel_of(std::span<const FrameId> stack) const;
  std::vector<SignSeen> signs_in(std::span<const FrameId> stack) const;

 private:
  struct Facts;
  Activity activity_in_program(std::span<const FrameId> stack) const;

  std::vector<Facts> facts_;  // of each frame
};

}  // namespace modelwhy
