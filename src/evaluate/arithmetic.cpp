// What the kernels compute that do arithmetic.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "evaluate/step.h"
#include "ir/ops/kernel_views.h"

namespace modelwhy::reference {
namespace {

Tensor tensor_or_number(const Step& step, std::string_view name) {
  const ValueId value = step.op.input(name);
  return value != kNoValue ? step[value] : number(step.op.number(name));
}

Tensor times(const Tensor& x, double factor) { return mapped(Xnn::Multiply, x, number(factor)); }

Tensor unary_kernel(const Step& step) {
  const Op& op = step.op;
  const ElementwiseKernel kernel{op};
  const Tensor& x = step.operand();
  if (op.function() == Xnn::Clamp)
    return clamped(x, kernel.low().value_or(op.is(Aten::Relu) ? 0 : -INFINITY),
                   kernel.high().value_or(INFINITY));
  if (op.is(Aten::Gelu) && kernel.is_tanh_form()) return mapped(Xnn::ApproxGelu, x);
  if (op.is(Aten::Elu)) {
    if (kernel.input_scale() != 1) fail("it has an input scale");
    return times(mapped(Xnn::ELU, x, number(kernel.alpha())), kernel.scale());
  }
  return mapped(function_of(op), x,
                number(op.is(Aten::Pow)         ? kernel.exponent()
                       : op.is(Aten::LeakyRelu) ? kernel.negative_slope()
                                                : 0));
}

Tensor binary_kernel(const Step& step) {
  const Op& op = step.op;
  if (op.is(Aten::LogicalNot)) return mapped(function_of(op), step.operand());
  const Function bits = [](double x, double y) {
    return static_cast<double>(std::llrint(x) & std::llrint(y));
  };
  return mapped(op.is(Aten::BitwiseAnd) ? bits : function_of(op), tensor_or_number(step, "self"),
                times(tensor_or_number(step, "other"), ElementwiseKernel{op}.alpha()));
}

Tensor choice(const Step& step) {
  const bool fills = step.op.is(Aten::MaskedFill);
  const Tensor condition = tensor_or_number(step, fills ? "mask" : "condition");
  const Tensor if_true = tensor_or_number(step, fills ? "value" : "self");
  const Tensor if_false = tensor_or_number(step, fills ? "self" : "other");
  return tabulated(step.shape(), [&](const Ints& index) {
    return (condition.at(index) != 0 ? if_true : if_false).at(index);
  });
}

Ints channels_last(size_t rank) {
  if (rank < 3) fail("it has too few axes");
  Ints order = identity_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// Calls `compute` with the operand and the result's shape, both with a batch and with channels
// last.
template <typename Compute>
Tensor on_images(const Step& step, size_t rank, Compute compute) {
  const Ints order = channels_last(rank);
  const Tensor x = reshaped(step.operand(), left_padded(step.operand().shape, rank, 1));
  return transposed(
      compute(transposed(x, order), permuted(left_padded(step.shape(), rank, 1), order)),
      inverse_of(order));
}

int64_t along(const Ints& items, size_t axis, int64_t otherwise) {
  return items.empty() ? otherwise : items[std::min(axis, items.size() - 1)];
}

Tensor convolution_kernel(const Step& step) {
  const ConvolutionKernel kernel{step.op};
  Tensor weight = step[kernel.weight()];
  Sliding sliding{.is_transposed = kernel.is_transposed()};
  for (size_t i = 0; i + 2 < weight.rank(); ++i)
    sliding.windows.push_back({weight.shape[i + 2], along(kernel.stride(), i, 1),
                               along(kernel.dilation(), i, 1), along(kernel.padding(), i, 0)});
  if (kernel.is_transposed()) {  // it is stored as [in, out / groups, taps]
    Ints shape = weight.shape;
    const int64_t groups = std::max<int64_t>(kernel.groups(), 1);
    const Ints grouped = {groups, shape[0] / groups, shape[1],
                          element_count({shape.begin() + 2, shape.end()})};
    shape[0] = groups * grouped[2];
    shape[1] = grouped[1];
    weight = reshaped(transposed(reshaped(weight, grouped), {0, 2, 1, 3}), shape);
  }
  return on_images(step, weight.rank(), [&](const Tensor& x, const Ints& shape) {
    const Tensor sums =
        convolved(x, transposed(weight, channels_last(weight.rank())), sliding, shape);
    return kernel.bias() == kNoValue ? sums : mapped(Xnn::Add, sums, step[kernel.bias()]);
  });
}

Tensor matmul_kernel(const Step& step) {
  const MatMulKernel kernel{step.op};
  const Tensor& x = step[kernel.input()];
  const Tensor product = times(matmul(x.rank() == 1 ? reshaped(x, {1, x.shape[0]}) : x,
                                      step[kernel.weight()], kernel.is_weight_transposed()),
                               kernel.alpha());
  return kernel.bias() == kNoValue || kernel.beta() == 0
             ? product
             : mapped(Xnn::Add, product, times(step[kernel.bias()], kernel.beta()));
}

Tensor adaptive_averages(const Tensor& x, const Ints& shape) {
  return tabulated(shape, [&](const Ints& place) {
    Ints first = place;
    Ints sizes(4, 1);
    for (const size_t axis : {1, 2}) {
      first[axis] = place[axis] * x.shape[axis] / shape[axis];
      sizes[axis] =
          ((place[axis] + 1) * x.shape[axis] + shape[axis] - 1) / shape[axis] - first[axis];
    }
    return mean_of(picked(x, sizes, [&](Ints& index) {
                     std::ranges::transform(index, first, index.begin(), std::plus());
                   }).items);
  });
}

Tensor pool_kernel(const PoolKernel& pool, const Tensor& x, const Ints& shape) {
  if (pool.op.is(Aten::AdaptiveAvgPool2d)) return adaptive_averages(x, shape);
  Sliding sliding;
  for (const size_t i : {0, 1}) {
    const int64_t taps = along(pool.size(), i, 1);
    sliding.windows.push_back({taps, along(pool.stride(), i, taps), along(pool.dilation(), i, 1),
                               along(pool.padding(), i, 0)});
  }
  if (pool.op.is(Aten::MaxPool2d)) return pooled(x, sliding, shape, largest_of);
  if (!pool.divisor() && !pool.counts_padding()) return pooled(x, sliding, shape, mean_of);
  const Tensor counts = tabulated({shape[1], shape[2], 1}, [&](const Ints& place) {
    int64_t count = 1;  // a window ends with the padding, even in ceil mode
    for (const size_t i : {0, 1}) {
      const Window& w = sliding.windows[i];
      count *= std::min(w.taps, x.shape[i + 1] + 2 * w.before - place[i] * w.stride);
    }
    return pool.divisor().value_or(count);
  });
  return mapped(Xnn::Div, pooled(x, sliding, shape, sum_of), counts);
}

Tensor resize_kernel(const ResizeKernel& resize, const Tensor& x, const Ints& shape) {
  for (size_t axis = 1; const double factor : resize.factors()) {
    if (factor * static_cast<double>(x.shape[axis]) != static_cast<double>(shape[axis]))
      fail("its factor gives no whole size");
    ++axis;
  }
  if (resize.op.is(Aten::UpsampleBilinear2d))
    return resized_bilinearly(x, shape, resize.aligns_corners());
  return picked(x, shape, [&](Ints& index) {
    for (const size_t axis : {1, 2}) index[axis] = index[axis] * x.shape[axis] / shape[axis];
  });
}

Tensor centred(const Tensor& x, const Ints& axes) {
  return mapped(Xnn::Subtract, x, reduced(x, axes, mean_of));
}

std::vector<Tensor> reduce_kernel(const Step& step) {
  const Op& op = step.op;
  const Tensor& x = step.operand();
  const Ints axes = ReduceKernel{op}.axes(x.rank());
  if (op.is(Aten::Sum, Aten::Any))
    return {reduced(op.is(Aten::Any) ? mapped(Xnn::Abs, x) : x, axes, sum_of)};
  if (op.is(Aten::Mean)) return {reduced(x, axes, mean_of)};
  if (op.is(Aten::Var)) {
    return {
        reduced(mapped(Xnn::Square, centred(x, axes)), axes, [&](std::span<const double> terms) {
          return sum_of(terms) /
                 (static_cast<double>(terms.size()) - ReduceKernel{op}.correction());
        })};
  }
  if (op.is(Aten::Cumsum)) {
    Ints rest = x.shape;
    std::fill(rest.begin(), rest.begin() + axes[0] + 1, 1);
    Tensor sums = x;
    for (int64_t i = 0, stride = element_count(rest); i < std::ssize(sums.items); ++i) {
      if (i / stride % x.shape[axes[0]] > 0) sums.items[i] += sums.items[i - stride];
    }
    return {sums};
  }
  const double sign = op.is(Aten::Amin, Aten::Argmin, Aten::Min) ? -1 : 1;
  const Tensor places = reduced(times(x, sign), axes, [](std::span<const double> terms) {
    return static_cast<double>(std::ranges::max_element(terms) - terms.begin());
  });
  if (op.is(Aten::Argmax, Aten::Argmin)) return {places};
  return {times(reduced(times(x, sign), axes, largest_of), sign), places};
}

std::vector<Tensor> norm_kernel(const Step& step) {
  const NormKernel norm{step.op};
  const bool is_layer_norm = step.op.is(Aten::LayerNorm);
  Tensor x = step[norm.input()];
  const auto parameter = [&](ValueId value, double neutral) {
    if (value == kNoValue) return number(neutral);
    Ints channels(step.shape().size() - 1, 1);
    if (!is_layer_norm) channels[0] = step.shape()[1];
    return is_layer_norm ? step[value] : reshaped(step[value], channels);
  };
  Ints axes = identity_order(x.rank());
  if (is_layer_norm) {
    std::erase_if(axes,
                  [&](size_t axis) { return axis + norm.normalized_shape().size() < x.rank(); });
  } else if (step.op.is(Aten::GroupNorm)) {
    const int64_t groups = std::max<int64_t>(x.shape[0] * norm.groups(), 1);
    x = reshaped(x, {groups, std::ssize(x.items) / groups});
    axes = {1};
  } else {
    std::erase(axes, 1);
  }
  const bool has_statistics = step.op.is(Aten::BatchNorm);
  const Tensor mean = has_statistics ? parameter(norm.mean(), 0) : reduced(x, axes, mean_of);
  x = mapped(Xnn::Subtract, x, mean);
  const Tensor variance = has_statistics ? parameter(norm.variance(), 1)
                                         : reduced(mapped(Xnn::Square, x), axes, mean_of);
  const Tensor scale =
      mapped(Xnn::ReciprocalSquareRoot, mapped(Xnn::Add, variance, number(norm.eps())));
  x = reshaped(mapped(Xnn::Multiply, x, scale), step.shape());
  return {mapped(Xnn::Add, mapped(Xnn::Multiply, x, parameter(norm.weight(), 1)),
                 parameter(norm.bias(), 0)),
          mean, scale};
}

Tensor softmax_kernel(const Step& step) {
  const Tensor& x = step.operand();
  const auto axis = static_cast<int64_t>(SoftmaxKernel{step.op}.axis(x.rank()));
  if (step.op.is(Aten::Softmax)) return softmax(x, axis);
  const Tensor below = mapped(Xnn::Subtract, x, reduced(x, {axis}, largest_of));
  return mapped(Xnn::Subtract, below,
                mapped(Xnn::Log, reduced(mapped(Xnn::Exp, below), {axis}, sum_of)));
}

}  // namespace

std::vector<Tensor> results_of_arithmetic(const Step& step) {
  const Op& op = step.op;
  switch (op.kind) {
    case Kind::Unary:
      return {unary_kernel(step)};
    case Kind::Binary:
    case Kind::Compare:
      return {binary_kernel(step)};
    case Kind::Where:
      return {choice(step)};
    case Kind::Convolution:
      return {convolution_kernel(step)};
    case Kind::Linear:
    case Kind::MatMul:
      return {matmul_kernel(step)};
    case Kind::Pool:
      return {on_images(step, 4, std::bind_front(pool_kernel, PoolKernel{op}))};
    case Kind::Resize:
      return {on_images(step, 4, std::bind_front(resize_kernel, ResizeKernel{op}))};
    case Kind::Reduce:
      return reduce_kernel(step);
    case Kind::Softmax:
      return {softmax_kernel(step)};
    case Kind::Norm:
      return norm_kernel(step);
    default:
      if (!op.is(Aten::ToCopy, Aten::ToDimOrderCopy)) fail("it is not known");
      return {step.operand()};
  }
}

}  // namespace modelwhy::reference
