#pragma once

#include <optional>

#include "ir/graph.h"

namespace modelwhy {

// The largest filter that XNNPACK has a depthwise kernel for (dwconv-config.c).
constexpr int64_t kMostDepthwiseTaps = 25;
// How many output channels its convolution kernels compute at once with AVX.
constexpr int64_t kChannelTile = 16;

// A node that XNNPACK takes, but runs well below its usual rate.
struct SlowPath {
  enum class Cause { LargeDepthwise, StridedTransposed, FewChannels };
  Cause cause;
  double slowdown = 1;  // against the rate of an ordinary convolution
};

std::optional<SlowPath> slow_path_of(const Graph& graph, const Op& op);

}  // namespace modelwhy
