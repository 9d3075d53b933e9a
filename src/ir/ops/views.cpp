#include "ir/ops/views.h"

#include <algorithm>

namespace modelwhy {
namespace {

// For each spatial axis, in the order of Window's members.
constexpr std::array<std::array<const char*, 5>, 2> kWindowFields = {
    {{"kernel_height", "subsampling_height", "dilation_height", "padding_top", "padding_bottom"},
     {"kernel_width", "subsampling_width", "dilation_width", "padding_left", "padding_right"}}};

constexpr std::array<std::array<const char*, 5>, 2> kPoolFields = {
    {{"pooling_height", "stride_height", "dilation_height", "padding_top", "padding_bottom"},
     {"pooling_width", "stride_width", "dilation_width", "padding_left", "padding_right"}}};

Window window_in(const Op& op, const std::array<const char*, 5>& names) {
  const auto field = [&](size_t i) { return op.integer(names[i]); };
  return {field(0), field(1), field(2), field(3), field(4)};
}

void put_window(Op& op, const std::array<const char*, 5>& names, const Window& window) {
  const std::array fields = {window.taps, window.stride, window.dilation, window.before,
                             window.after};
  for (size_t i = 0; i < fields.size(); ++i) op.set(Attr::of_int(names[i], fields[i]));
}

}  // namespace

Window ConvolutionOp::window(size_t axis) const {
  return window_in(op, kWindowFields.at(axis - 1));
}

void ConvolutionOp::set_window(Op& node, size_t axis, const Window& window) {
  put_window(node, kWindowFields.at(axis - 1), window);
}

Window PoolOp::window(size_t axis) const {
  Window window = window_in(op, kPoolFields.at(axis - 1));
  window.dilation = std::max<int64_t>(window.dilation, 1);  // an average has 0
  return window;
}

std::vector<Attr> PoolOp::attributes(const Window& rows, const Window& columns) {
  Op op;
  put_window(op, kPoolFields[0], rows);
  put_window(op, kPoolFields[1], columns);
  return op.attrs;
}

void ConvolutionOp::set_input_channels(Op& node, int64_t in_each_group) {
  node.set(Attr::of_int("group_input_channels", in_each_group));
}

void ConvolutionOp::set_output_channels(Op& node, int64_t in_each_group) {
  node.set(Attr::of_int("group_output_channels", in_each_group));
}

Op ConvolutionOp::retyped(Xnn type) const {
  Op node = executorch::xnn_op(type, op.inputs, op.attrs);
  node.outputs = op.outputs;
  node.payload = op.payload;
  node.instruction = op.instruction;
  node.node = op.node;
  node.origin = op.origin;
  for (const char* name : {"adjustment_height", "adjustment_width"})
    node.set(Attr::of_int(name, 0));
  return node;
}

std::optional<Bounds> clamp_of(const Op& node) {
  if (!executorch::has_fused_clamp(node)) return {};
  return Bounds{node.number("output_min"), node.number("output_max")};
}

void set_clamp(Op& node, const std::optional<Bounds>& bounds) {
  std::erase_if(node.attrs, [](const Attr& attr) { return attr.name.starts_with("output_m"); });
  if (!bounds) return;
  node.attrs.push_back(Attr::of_float("output_min", bounds->low));
  node.attrs.push_back(Attr::of_float("output_max", bounds->high));
}

void set_weight_transposed(Op& node, bool is_transposed) {
  using executorch::kTransposedWeightFlag;
  const int64_t others = executorch::flags_of(node) & ~kTransposedWeightFlag;
  node.set(Attr::of_int("flags", others | (is_transposed ? kTransposedWeightFlag : 0)));
}

void set_result_shape(Op& node, const Ints& shape) {
  if (node.is(Xnn::StaticReshape)) node.set(Attr::of_ints("new_shape", shape));
  if (node.is(Xnn::StaticSlice)) node.set(Attr::of_ints("sizes", shape));
  if (node.is(Xnn::StaticResizeBilinear2D)) {
    node.set(Attr::of_int("new_height", shape[1]));
    node.set(Attr::of_int("new_width", shape[2]));
  }
}

void transpose_attributes(Op& node, const Ints& order) {
  for (Attr& attr : node.attrs) {
    if (attr.name == "axis") attr.integer = inverse_of(order).at(attr.integer);
    if (attr.type == Attr::Type::IntList)
      attr = Attr::of_ints(attr.name, permuted(attr.as_ints(), order));
  }
}

}  // namespace modelwhy
