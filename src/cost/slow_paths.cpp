#include "cost/slow_paths.h"

#include "ir/ops/views.h"

namespace modelwhy {

std::optional<SlowPath> slow_path_of(const Graph& graph, const Op& op) {
  using enum SlowPath::Cause;
  if (!op.is_xnnpack() || op.kind != Kind::Convolution) return {};
  const auto product = [&](const char* a, const char* b) {
    return static_cast<double>(op.integer(a)) * static_cast<double>(op.integer(b));
  };
  if (op.type == "ConvTranspose2d") {
    const double stride = product("subsampling_height", "subsampling_width");
    return stride > 1 ? std::optional(SlowPath{StridedTransposed, stride}) : std::nullopt;
  }
  const double taps = product("kernel_height", "kernel_width");
  const int64_t groups = op.integer("groups");
  const int64_t channels = op.integer("group_output_channels");
  if (groups > 1 && channels == 1 && graph[op.inputs.at(0)].shape.back() == groups) {
    constexpr double kMeasuredSlowdown = 45;  // 7x7 filters in ConvNeXt
    return taps > kMostDepthwiseTaps ? std::optional(SlowPath{LargeDepthwise, kMeasuredSlowdown})
                                     : std::nullopt;
  }
  if (groups > 1 || taps == 1 || channels < 1 || channels > kChannelTile / 4) return {};
  return SlowPath{FewChannels, kChannelTile / static_cast<double>(channels)};
}

bool is_slow_in_int8(const Graph& graph, const Op& op) {
  constexpr int64_t kFewChannels = 4;
  constexpr int64_t kLeastElements = 1 << 12;
  if (!op.is(Xnn::StaticTranspose) || graph[op.result()].elements() < kLeastElements) return false;

  const int64_t side = std::min(graph[op.operand()].shape.back(), graph[op.result()].shape.back());
  return !TransposeOp{op}.keeps_last_axis() && side > 1 && side <= kFewChannels;
}

}  // namespace modelwhy
