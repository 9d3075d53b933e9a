#include "passes/coreml/build.h"

#include <algorithm>
#include <cmath>

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/read/shapes.h"

namespace modelwhy::coreml::build {
namespace {

ValueId on_tensor(Editor& editor, std::string type, ValueId x, Editor::Arguments arguments) {
  arguments.insert(arguments.begin(), {"x", {x}});
  return editor.emit(std::move(type), arguments, editor.graph()[x].dtype);
}

std::vector<ValueId> ints(Editor& editor, const Ints& numbers) {
  return {editor.numbers(DType::I32, numbers)};
}
std::vector<ValueId> flag(Editor& editor, bool is_set) {
  return {editor.number(DType::Bool, is_set ? 1 : 0)};
}

Ints with_rank(Ints shape, size_t rank) {
  shape.resize(rank, 1);
  return shape;
}

}  // namespace

bool is_fixed(const Node& node) {
  return std::ranges::all_of(node.activations(), [](const Value* value) {
    return !value->is_tensor() ||
           (value->sizing.sized && value->sizing.free_axes.empty() && value->elements() > 0);
  });
}

void require_fixed(const Node& node) {
  require(is_fixed(node), "its shape is flexible (see --shape)");
}

ValueId behind_reshapes(const Editor& editor, ValueId value) {
  for (auto node = editor.source(value); node && node->family() == Family::Reshape;
       node = editor.source(value))
    value = node->op().input("x");
  return value;
}

std::optional<Node> made_by(const Editor& editor, ValueId value, std::string_view type) {
  const std::optional<Node> node = editor.source(value);
  return node && node->type() == type ? node : std::nullopt;
}

bool stays_finite(Editor& editor, ValueId value, Inputs inputs) {
  static const std::set<std::string> kBounded = {"sigmoid", "tanh",  "sin", "cos",
                                                 "softmax", "relu6", "erf"};
  static const std::set<std::string> kWithPoles = {
      "log", "reduce_log_sum", "real_div", "floor_div", "inverse", "rsqrt", "pow", "atanh", "tan"};
  std::set<ValueId> seen = {value};
  for (std::vector<ValueId> open = {value}; !open.empty();) {
    const Value& tensor = editor.graph()[open.back()];
    const std::optional<Node> node = editor.source(open.back());
    open.pop_back();
    if (!tensor.is_tensor() || !is_float(tensor.dtype) || tensor.marks.expanded) continue;
    if (tensor.is_constant()) {
      // Two of a mask's fillers add up to infinity.
      if (std::ranges::any_of(loaded<float>(tensor),
                              [](float x) { return !(std::abs(x) < kLargestHalf / 4); }))
        return false;
    } else if (!node) {
      if (inputs == Inputs::MayBeMasks) return false;
    } else if (kWithPoles.contains(node->type()) || !node->op().pure) {
      return false;
    } else if (!is_contraction(node->family()) && node->family() != Family::Norm &&
               !kBounded.contains(node->type())) {
      std::ranges::copy_if(node->op().inputs, std::back_inserter(open),
                           [&](ValueId id) { return seen.insert(id).second; });
    }
  }
  return true;
}

Ints order_of(const Node& transpose) {
  Ints order = transpose.ints("perm");
  for (int64_t& axis : order) axis = axis_in(order.size(), axis);
  return order;
}

ValueId scalar(Editor& editor, DType dtype, double number) {
  return editor.constant(constant_of(dtype, {}, stored(dtype, std::vector{number})));
}

ValueId weight_with_rank(Editor& editor, ValueId weight, size_t rank) {
  const Value old = editor.graph()[weight];
  if (old.is_constant())
    return editor.constant(constant_of(old.dtype, with_rank(old.shape, rank), old.data));
  require(old.marks.expanded, "its weight is computed");
  const Node expansion = editor.source(weight).value();
  Op op = expansion.op();
  const auto set = [&](const std::string& name, const auto& change) {
    if (!expansion.has(name)) return;
    const Value& part = expansion.tensor(name);
    require(part.is_constant(), "its weight is compressed twice");
    op.inputs[op.attr(name).integer] = editor.graph().add(change(part));
  };
  const auto lengthened = [&](const Value& part) {
    Ints shape = part.shape;
    shape.insert(shape.begin() + std::ssize(old.shape), rank - old.rank(), 1);
    return constant_of(part.dtype, shape, part.data);
  };
  if (op.type == "constexpr_affine_dequantize") {
    set("quantized_data", lengthened);
    set("axis", [&](const Value& axis) {
      return constant_of(axis.dtype, {},
                         stored(axis.dtype, Ints{axis_in(old.rank(), expansion.integer("axis"))}));
    });
  } else if (op.type == "constexpr_lut_to_dense" && expansion.has("shape")) {
    set("shape", [&](const Value& shape) {
      return constant_of(shape.dtype, {static_cast<int64_t>(rank)},
                         stored(shape.dtype, with_rank(old.shape, rank)));
    });
  } else {
    require(op.type == "constexpr_blockwise_shift_scale" ||
                (op.type == "constexpr_lut_to_dense" && !expansion.has("vector_axis")),
            "its weight is sparse, or has a palette of vectors");
    for (const char* name : {"data", "scale", "offset", "indices", "lut"}) set(name, lengthened);
  }
  Value result = like(old, old.dtype);
  result.shape = with_rank(old.shape, rank);
  result.marks = old.marks;
  return editor.emit(std::move(op), std::move(result));
}

ValueId reshape(Editor& editor, ValueId x, const Ints& shape) {
  const Value old = editor.graph()[x];
  if (old.shape == shape) return x;
  if (old.is_constant()) return editor.constant(constant_of(old.dtype, shape, old.data));
  if (shape.empty())
    return on_tensor(editor, "squeeze", x, {{"axes", ints(editor, identity_order(old.rank()))}});
  return on_tensor(editor, "reshape", x, {{"shape", ints(editor, shape)}});
}

ValueId transpose(Editor& editor, ValueId x, const Ints& order) {
  if (const Value old = editor.graph()[x]; old.is_constant()) {
    require(std::cmp_equal(old.data.size(), old.bytes()), "a weight cannot be read");
    return editor.constant(
        constant_of(old.dtype, permuted(old.shape, order), transposed(old, order).data));
  }
  return on_tensor(editor, "transpose", x, {{"perm", ints(editor, order)}});
}

ValueId slice(Editor& editor, ValueId x, int64_t axis, int64_t first, int64_t count, int64_t step) {
  Ints end = editor.graph()[x].shape;
  if (first == 0 && count == size_at(end, axis)) return x;
  Ints begin(end.size(), 0);
  Ints steps(end.size(), 1);
  size_at(begin, axis) = first;
  size_at(steps, axis) = step;
  size_at(end, axis) = first + (count - 1) * step + 1;
  const std::vector<ValueId> none = {editor.numbers(DType::Bool, Ints(end.size(), 0))};
  return on_tensor(editor, "slice_by_index", x,
                   {{"begin", ints(editor, begin)},
                    {"end", ints(editor, end)},
                    {"stride", ints(editor, steps)},
                    {"begin_mask", none},
                    {"end_mask", none},
                    {"squeeze_mask", none}});
}

ValueId concat(Editor& editor, const std::vector<ValueId>& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  return editor.emit("concat",
                     {{"values", parts},
                      {"axis", {editor.number(DType::I32, axis)}},
                      {"interleave", flag(editor, false)}},
                     editor.graph()[parts.at(0)].dtype);
}

ValueId pad(Editor& editor, ValueId x, int64_t axis, int64_t before, int64_t after) {
  const Value old = editor.graph()[x];
  const int64_t cut = std::max<int64_t>(-before, 0);
  x = slice(editor, x, axis, cut, old.shape[axis] - cut + std::min<int64_t>(after, 0));
  if (before <= 0 && after <= 0) return x;
  Ints amounts(2 * old.rank(), 0);
  amounts[2 * axis] = std::max<int64_t>(before, 0);
  amounts[2 * axis + 1] = std::max<int64_t>(after, 0);
  return on_tensor(editor, "pad", x,
                   {{"pad", ints(editor, amounts)},
                    {"mode", {editor.constant(text_constant("constant"))}},
                    {"constant_val", {scalar(editor, old.dtype, 0)}}});
}

ValueId cast(Editor& editor, ValueId x, DType dtype) {
  if (editor.graph()[x].dtype == dtype) return x;
  return editor.emit(
      "cast", {{"x", {x}}, {"dtype", {editor.constant(text_constant(cast_name(dtype)))}}}, dtype);
}

ValueId unary(Editor& editor, std::string type, ValueId x) {
  return on_tensor(editor, std::move(type), x, {});
}

ValueId binary(Editor& editor, std::string type, ValueId x, ValueId y) {
  return on_tensor(editor, std::move(type), x, {{"y", {y}}});
}

ValueId matmul(Editor& editor, ValueId x, ValueId y, bool transposes_x, bool transposes_y) {
  return on_tensor(editor, "matmul", x,
                   {{"y", {y}},
                    {"transpose_x", flag(editor, transposes_x)},
                    {"transpose_y", flag(editor, transposes_y)}});
}

ValueId conv(Editor& editor, ValueId x, ValueId weight, ValueId bias,
             const std::vector<Window>& windows, int64_t groups) {
  Ints strides;
  Ints dilations;
  Ints pads;
  for (const Window& window : windows) {
    strides.push_back(window.stride);
    dilations.push_back(window.dilation);
    pads.insert(pads.end(), {window.before, window.after});
  }
  Editor::Arguments arguments = {
      {"weight", {weight}},
      {"strides", ints(editor, strides)},
      {"pad_type",
       {editor.constant(text_constant(std::ranges::max(pads) > 0 ? "custom" : "valid"))}},
      {"pad", ints(editor, pads)},
      {"dilations", ints(editor, dilations)},
      {"groups", {editor.number(DType::I32, groups)}}};
  if (bias != kNoValue) arguments.push_back({"bias", {bias}});
  return on_tensor(editor, "conv", x, std::move(arguments));
}

ValueId redone(Editor& editor, const Node& node, const Replaced& replaced,
               std::optional<DType> dtype) {
  Op op = node.op();
  for (const auto& [name, value] : replaced) op.inputs.at(op.attr(name).integer) = value;
  Value result = like(node.output(), dtype.value_or(node.output().dtype));
  result.shape = infer_shapes(Node(editor.graph(), op)).at(0);
  return editor.emit(std::move(op), std::move(result));
}

}  // namespace modelwhy::coreml::build
