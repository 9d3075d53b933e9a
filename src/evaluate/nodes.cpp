// What XNNPACK's nodes compute.

#include <algorithm>

#include "base/error.h"
#include "evaluate/step.h"

namespace modelwhy::reference {
namespace {

Tensor layer_node(const Step& step) {
  const LayerOp layer{step.op};
  const Tensor& x = step[layer.input()];
  const Tensor& weight = step[layer.weight()];
  Tensor result;
  if (const auto convolution = as<ConvolutionOp>(step.op)) {
    const Sliding sliding{{convolution->window(1), convolution->window(2)},
                          step.op.is(Xnn::ConvTranspose2d)};
    result =
        convolved(x, step.op.is(Xnn::DepthwiseConv2d) ? transposed(weight, {3, 1, 2, 0}) : weight,
                  sliding, step.shape());
  } else {
    result = matmul(x.rank() == 1 ? reshaped(x, {1, x.shape[0]}) : x, weight,
                    !layer.is_weight_transposed());
  }
  return layer.bias() == kNoValue ? result : mapped(Xnn::Add, result, step[layer.bias()]);
}

Tensor pool_node(const Step& step) {
  const Op& op = step.op;
  const auto field = [&](const std::string& name) {
    return op.find(name) != nullptr ? op.integer(name) : 0;
  };
  const auto window = [&](const std::string& axis, const std::string& side) {
    return Window{field("pooling_" + axis), field("stride_" + axis),
                  std::max<int64_t>(field("dilation_" + axis), 1), field("padding_" + side)};
  };
  if (op.is(Xnn::ArgMaxPooling2d)) fail("it is not known");
  return pooled(step.operand(), {{window("height", "top"), window("width", "left")}}, step.shape(),
                op.is(Xnn::MaxPooling2d) ? largest_of : mean_of);
}

Tensor shifted(const Step& step, const Ints& offsets, int direction, double filler) {
  const auto locate = [&](Ints& index) {
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] += direction * offsets[axis];
  };
  return picked(step.operand(), step.shape(), locate, filler);
}

Tensor before_clamp(const Step& step) {
  const Op& op = step.op;
  const Tensor& x = step.operand();
  const auto rank = static_cast<int64_t>(x.rank());
  switch (op.kind) {
    case Kind::Unary:
      return mapped(op.function(), x,
                    number(op.is(Xnn::ELU)         ? op.number("alpha")
                           : op.is(Xnn::LeakyReLU) ? op.number("negative_slope")
                                                   : 0));
    case Kind::Binary:
      return mapped(op.function(), x, step[BinaryOp{op}.rhs()]);
    case Kind::Linear:
    case Kind::Convolution:
      return layer_node(step);
    case Kind::MatMul:
      return matmul(x, step[MatMulOp{op}.rhs()], MatMulOp{op}.is_rhs_transposed());
    case Kind::Pool:
      return pool_node(step);
    case Kind::Reduce:
      return reduced(x, {rank - 3, rank - 2}, mean_of);
    case Kind::Softmax:
      return softmax(x, rank - 1);
    case Kind::Resize:
      return resized_bilinearly(x, step.shape(),
                                (executorch::flags_of(op) & executorch::kAlignCornersFlag) != 0);
    case Kind::Transpose:
      return transposed(x, TransposeOp{op}.order());
    case Kind::Slice:
      return shifted(step, SliceOp{op}.offsets(), 1, 0);
    case Kind::Pad:
      return shifted(step, op.ints("pre_paddings"), -1, op.number("padding_value"));
    case Kind::Concat: {
      std::vector<Tensor> parts;
      parts.reserve(op.inputs.size());
      for (const ValueId part : op.inputs) parts.push_back(step[part]);
      return joined(parts, ConcatOp{op}.axis());
    }
    case Kind::Cast:
    case Kind::Copy:
    case Kind::Reshape:
      return x;
    default:
      fail("it is not known");
  }
}

}  // namespace

Tensor result_of_node(const Step& step) {
  const std::optional<Bounds> bounds = clamp_of(step.op);
  return bounds ? clamped(before_clamp(step), bounds->low, bounds->high) : before_clamp(step);
}

}  // namespace modelwhy::reference
