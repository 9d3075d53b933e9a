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

// How many channels of a tap an int8 kernel reads at once, with VNNI or Arm's i8mm.
constexpr int64_t kInt8ChannelRun = 8;

// Whether the node is a transpose that fills no tile of XNNPACK's for bytes, as for an RGB image.
// It then takes three times as long in int8 as in fp32, on a Zen 5.
bool is_slow_in_int8(const Graph& graph, const Op& op);

}  // namespace modelwhy
