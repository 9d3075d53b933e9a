#include "rewrite/int8_nodes.h"

#include <algorithm>
#include <cmath>

namespace modelwhy::passes {

bool only_picks(const Op& op) {
  if (op.is(Xnn::StaticConstantPad)) return PadOp{op}.value() == 0;
  return op.kind == Kind::View || (op.is_xnnpack() && op.kind == Kind::Concat) ||
         op.is(Xnn::StaticReshape, Xnn::StaticTranspose, Xnn::StaticSlice, Xnn::MaxPooling2d,
               Xnn::StaticResizeBilinear2D);
}

bool has_int8_arithmetic(const Op& node) {
  return node.is(Xnn::Add, Xnn::Subtract, Xnn::Multiply, Xnn::GlobalAvgPooling2d, Xnn::Clamp,
                 Xnn::Hardswish, Xnn::Sigmoid, Xnn::Tanh, Xnn::Gelu, Xnn::ApproxGelu, Xnn::ELU,
                 Xnn::LeakyReLU);
}

// The bounds are from XNNPACK's microparams-init.c.
bool takes_steps(const Op& node, std::span<const Quantization> operands,
                 const Quantization& result) {
  const auto is_between = [&](double scale, double least, double most) {
    return scale / result.scale >= least && scale / result.scale < most;
  };
  if (node.is(Xnn::Multiply))
    return is_between(double{operands[0].scale} * operands[1].scale, 0x1p-16, 0x1p8);
  const bool is_sum = node.is(Xnn::Add, Xnn::Subtract);
  return std::ranges::all_of(operands, [&](const Quantization& steps) {
    return is_between(steps.scale, is_sum ? 0x1p-10 : 0x1p-8, is_sum ? 0x1p8 : 0x1p7);
  });
}

Quantization int8_steps_for(const Bounds& range) {
  const double scale = (range.high - range.low) / UINT8_MAX;
  return {.scale = static_cast<float>(scale),
          .zero_point = static_cast<int32_t>(INT8_MIN - std::lround(range.low / scale))};
}

}  // namespace modelwhy::passes
