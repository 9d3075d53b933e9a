#include "analysis/axes.h"

#include <algorithm>
#include <bit>

#include "ir/ops/kernel_views.h"

namespace modelwhy::analysis {
namespace {

// The axis is `from` of the first operand, and the others are shared.
AxisLink first_operand(const Op& op, size_t from, Coupling coupling = Coupling::None,
                       const Window& window = {}) {
  AxisLink link{coupling, std::vector<std::optional<size_t>>(op.inputs.size()), window};
  link.axes.at(0) = from;
  return link;
}

AxisLink windowed(const Op& op, size_t axis, const Window& window) {
  const bool is_same =
      window.taps == 1 && window.stride == 1 && window.before == 0 && window.after == 0;
  return first_operand(op, axis, is_same ? Coupling::None : Coupling::Window, window);
}

// As in a broadcast.
AxisLink aligned(const Graph& graph, const Op& op, size_t axis) {
  AxisLink link{Coupling::None};
  const size_t from_end = graph[op.result()].rank() - axis;
  for (const ValueId input : op.inputs) {
    const Ints& shape = graph[input].shape;
    const bool has_it = shape.size() >= from_end && shape[shape.size() - from_end] > 1;
    link.axes.push_back(has_it ? std::optional(shape.size() - from_end) : std::nullopt);
  }
  return link;
}

// An axis is kept, or is the outer part of one, if as many elements lie before both.
AxisLink reshaped_axis(const Graph& graph, const Op& op, size_t axis) {
  const Ints& from = graph[op.operand()].shape;
  const Ints& to = graph[op.result()].shape;
  if (graph[op.operand()].dtype != graph[op.result()].dtype || to[axis] < 2) return {};
  const int64_t outer = element_count({to.begin(), to.begin() + static_cast<ptrdiff_t>(axis)});
  int64_t before = 1;
  for (size_t source = 0; source < from.size(); before *= from[source++]) {
    if (before != outer || from[source] % to[axis] != 0) continue;
    const int64_t inner = from[source] / to[axis];
    return windowed(op, source, {inner, inner});
  }
  return {};
}

AxisLink of_linear(const Graph& graph, const Op& op, size_t axis) {
  if (axis + 1 < graph[op.result()].rank()) return first_operand(op, axis);
  AxisLink link{Coupling::None, {std::nullopt, LayerOp{op}.is_weight_transposed() ? 1 : 0, 0}};
  link.axes.resize(op.inputs.size());
  return link;
}

AxisLink of_matmul(const Graph& graph, const MatMulOp& matmul, size_t axis) {
  const size_t from_end = graph[matmul.op.result()].rank() - axis;
  if (from_end > 2) return aligned(graph, matmul.op, axis);
  if (from_end == 2) return first_operand(matmul.op, graph[matmul.lhs()].rank() - 2);
  return {Coupling::None,
          {std::nullopt, graph[matmul.rhs()].rank() - (matmul.is_rhs_transposed() ? 2 : 1)}};
}

AxisLink of_images(const Op& op, size_t axis) {
  if (axis == 0) return first_operand(op, axis);
  if (axis == 3)
    return first_operand(op, axis, op.kind == Kind::Convolution ? Coupling::All : Coupling::None);
  if (op.is(Xnn::Conv2d, Xnn::DepthwiseConv2d))
    return windowed(op, axis, ConvolutionOp{op}.window(axis));
  return PoolOp::matches(op) ? windowed(op, axis, PoolOp{op}.window(axis)) : AxisLink();
}

AxisLink of_node(const Graph& graph, const Op& op, size_t axis) {
  const size_t rank = graph[op.result()].rank();
  const auto along = [&](bool is_coupled) {
    return first_operand(op, axis, is_coupled ? Coupling::All : Coupling::None);
  };
  switch (op.kind) {
    case Kind::Cast:
      return along(executorch::cannot_leave_delegate(graph[op.result()]) &&
                   axis + graph[op.result()].quantization.value_or(Quantization()).axis >= rank);
    case Kind::Linear:
      return of_linear(graph, op, axis);
    case Kind::MatMul:
      return of_matmul(graph, {op}, axis);
    case Kind::Convolution:
    case Kind::Pool:
    case Kind::Resize:
      return of_images(op, axis);
    case Kind::Reduce:
      if (!op.is(Xnn::GlobalAvgPooling2d) || graph[op.operand()].rank() != rank) return {};
      return along(axis + 3 == rank || axis + 2 == rank);
    case Kind::Softmax:
      return along(axis + 1 == rank);
    case Kind::Reshape:
      return reshaped_axis(graph, op, axis);
    case Kind::Transpose:
      return first_operand(op, TransposeOp{op}.order()[axis]);
    case Kind::Slice: {
      const int64_t start = SliceOp{op}.offsets()[axis];
      const int64_t end = start + graph[op.result()].shape[axis];
      return windowed(op, axis, {.before = -start, .after = end - graph[op.operand()].shape[axis]});
    }
    case Kind::Pad:
      return windowed(op, axis,
                      {.before = PadOp{op}.before()[axis], .after = PadOp{op}.after()[axis]});
    case Kind::Concat:
      return ConcatOp{op}.axis() == axis ? AxisLink() : aligned(graph, op, axis);
    default:  // elementwise
      return aligned(graph, op, axis);
  }
}

AxisLink of_kernel(const Graph& graph, const Op& op, size_t axis) {
  const auto is_plain = [&](ValueId id) {
    return graph[id].is_tensor() && graph[id].dim_order.empty();
  };
  if (!std::ranges::all_of(op.inputs, is_plain) || !is_plain(op.result())) return {};
  const size_t rank = graph[op.result()].rank();
  if (op.kind == Kind::Unary || op.kind == Kind::Binary || op.kind == Kind::Compare ||
      op.kind == Kind::Where ||
      op.is(Aten::ToCopy, Aten::ToDimOrderCopy, Aten::QuantizePerTensor, Aten::DequantizePerTensor))
    return aligned(graph, op, axis);
  if (op.is(Aten::LayerNorm))
    return first_operand(
        op, axis,
        axis + NormKernel{op}.normalized_shape().size() >= rank ? Coupling::All : Coupling::None);
  if (op.kind != Kind::Softmax && !op.is(Aten::Cumsum)) return {};
  if (axis != modelwhy::axis_of(op.integer("dim"), rank)) return first_operand(op, axis);
  return first_operand(op, axis, op.is(Aten::Cumsum) ? Coupling::InOrder : Coupling::All);
}

int64_t elements_after(const Ints& shape, size_t axis) {
  return element_count({shape.begin() + static_cast<ptrdiff_t>(axis) + 1, shape.end()});
}

// Two axes run through the same elements, in steps of other sizes, if as many lie before both.
std::optional<Slide> reshaped_slide(const Graph& graph, const Op& op, size_t axis) {
  const Value& from = graph[op.operand()];
  const Value& to = graph[op.result()];
  if (from.dtype != to.dtype || op.inputs.size() != 1) return {};
  const int64_t step = elements_after(to.shape, axis);
  for (size_t source = 0; source < from.rank(); ++source) {
    const int64_t old_step = elements_after(from.shape, source);
    if (from.shape[source] > 1 && from.shape[source] * old_step == to.shape[axis] * step)
      return Slide{{source}, old_step, step, 0, step - 1};
  }
  return {};
}

// Its weights are the same at every place only if the scale is exact in a float.
std::optional<Slide> resized_slide(const Graph& graph, const Op& op, size_t axis) {
  const int64_t from = graph[op.operand()].shape[axis];
  const int64_t to = graph[op.result()].shape[axis];
  const auto [small, large] = std::minmax(from, to);
  if (small == 0 || large % small != 0 ||
      !std::has_single_bit(static_cast<uint64_t>(large / small)))
    return {};
  return Slide{{axis}, 2 * to, 2 * from, from - to, from + to};
}

}  // namespace

Slide Slide::of(const Window& window, bool is_transposed) {
  const int64_t reach = (window.taps - 1) * window.dilation;
  if (is_transposed)
    return {{}, window.stride, 1, window.before - reach + window.stride - 1, window.before};
  return {{}, 1, window.stride, -window.before, reach - window.before};
}

std::optional<Slide> slide_of(const Graph& graph, const Op& op, size_t axis) {
  if (op.inputs.empty() || op.outputs.empty() || graph[op.result()].shape[axis] < 2) return {};
  if (op.kind == Kind::View || op.is(Xnn::StaticReshape)) return reshaped_slide(graph, op, axis);
  const bool is_spatial =
      op.is_xnnpack() && (axis == 1 || axis == 2) &&
      (op.kind == Kind::Convolution || op.kind == Kind::Pool || op.kind == Kind::Resize);
  // These make the padding or the scale depend on the size.
  constexpr int64_t kTensorFlowFlag = 4;
  if (is_spatial &&
      (executorch::flags_of(op) & (kTensorFlowFlag | executorch::kAlignCornersFlag)) != 0)
    return {};
  if (is_spatial && op.kind == Kind::Resize) return resized_slide(graph, op, axis);
  const bool is_transposed = is_spatial && op.is(Xnn::ConvTranspose2d);
  const AxisLink link =
      is_transposed ? first_operand(op, axis, Coupling::Window, ConvolutionOp{op}.window(axis))
                    : link_of(graph, op, axis);
  if (link.coupling > Coupling::Window) return {};
  Slide slide = Slide::of(link.window, is_transposed);
  slide.axes = link.axes;
  return slide;
}

AxisLink link_of(const Graph& graph, const Op& op, size_t axis) {
  if (op.inputs.empty() || op.outputs.empty()) return {};
  if (op.kind == Kind::View)
    return op.inputs.size() == 1 ? reshaped_axis(graph, op, axis) : AxisLink();
  if (op.is_xnnpack()) return of_node(graph, op, axis);
  return op.is_kernel() ? of_kernel(graph, op, axis) : AxisLink();
}

}  // namespace modelwhy::analysis
