// As in Apple's "Deploying Transformers on the Apple Neural Engine".

#include "passes/coreml/channels_first.h"

#include <algorithm>

#include "formats/coreml/read/axes.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

const Ints kEndsSwapped = {0, 3, 2, 1};

// [batch, positions, 1, channels]
Ints in_four_axes(const Ints& shape) {
  const int64_t batch = shape.size() > 2 ? shape[0] : 1;
  const int64_t channels = shape.empty() ? 1 : shape.back();
  return {batch, element_count(shape) / batch / channels, 1, channels};
}

// What has the channels first already, in three axes or four.
std::optional<ValueId> before_move_back(Editor& editor, ValueId value) {
  const auto move = build::made_by(editor, build::behind_reshapes(editor, value), "transpose");
  if (!move || !build::is_fixed(*move)) return {};
  const Ints order = build::order_of(*move);
  const Ints moved = move->output().shape;
  const bool swaps = (order == kEndsSwapped && moved[2] == 1) || order == Ints{0, 2, 1};
  if (!swaps || in_four_axes(moved) != in_four_axes(editor.graph()[value].shape)) return {};
  return move->op().input("x");
}

bool is_on_channels(const Node& node, std::string_view argument) {
  const Ints axes = node.ints(argument);
  return axes.size() == 1 && axis_in(node.shape().size(), axes[0]) + 1 == std::ssize(node.shape());
}

std::optional<ValueId> as_convolution(Editor& editor, const Node& linear) {
  const ValueId x = to_channels_first(editor, linear.op().input("x"));
  const ValueId weight = build::weight_with_rank(editor, linear.op().input("weight"), 4);
  return build::conv(editor, x, weight, linear.op().input("bias"), {Window(), Window()});
}

// An operand has all of the result's positions, or one for all.
std::optional<ValueId> elementwise(Editor& editor, const Node& node) {
  const Ints shape = node.output().shape;
  std::vector<std::string> names;
  bool follows = false;
  for (const char* name : {"x", "y"}) {
    if (!node.has(name) || node.shape(name).empty()) continue;
    const int64_t positions =
        in_four_axes(broadcast_shape(node.shape(name), Ints(shape.size(), 1)))[1];
    if ((positions != 1 && positions != in_four_axes(shape)[1]) || node.tensor(name).marks.expanded)
      return {};
    follows = follows || is_from_channels_first(editor, node.op().input(name));
    names.emplace_back(name);
  }
  if (!follows) return {};
  build::Replaced replaced;
  for (const std::string& name : names) {
    const Ints aligned = broadcast_shape(node.shape(name), Ints(shape.size(), 1));
    replaced.emplace_back(
        name, to_channels_first(editor, build::reshape(editor, node.op().input(name), aligned)));
  }
  return build::redone(editor, node, replaced);
}

std::optional<ValueId> over_channels(Editor& editor, const Node& node) {
  const bool keeps_axes =
      node.type() == "layer_norm" || (node.family() == Family::Reduce && node.flag("keep_dims"));
  if (!keeps_axes || !is_on_channels(node, "axes") ||
      !is_from_channels_first(editor, node.op().input("x")))
    return {};
  return build::redone(editor, node,
                       {{"x", to_channels_first(editor, node.op().input("x"))},
                        {"axes", editor.numbers(DType::I32, {1})}});
}

void split_channels(Editor& editor, const Node& node) {
  if (!is_on_channels(node, "axis") || !is_from_channels_first(editor, node.op().input("x")))
    return;
  const ValueId x = to_channels_first(editor, node.op().input("x"));
  std::vector<ValueId> parts;
  int64_t first = 0;
  for (const ValueId output : node.op().outputs) {
    const Ints shape = editor.graph()[output].shape;
    parts.push_back(
        from_channels_first(editor, build::slice(editor, x, 1, first, shape.back()), shape));
    first += shape.back();
  }
  editor.replace_all(parts);
}

void rewrite_op(Editor& editor, const Node& node, const AneLimits& limits) {
  if (node.type() == "linear") build::require_fixed(node);
  const Ints shape = shape_of(node.output());
  if (!build::is_fixed(node) || !is_float(node.output().dtype) || shape.size() < 2) return;
  if (node.type() == "reshape") return attend_by_head(editor, node);
  if (!fits_axes(permuted(in_four_axes(shape), kEndsSwapped), limits)) return;
  if (node.type() == "split") return split_channels(editor, node);
  const bool is_elementwise = (node.family() == Family::Unary && !node.type().ends_with("prelu") &&
                               node.type() != "softplus_parametric") ||
                              node.family() == Family::Binary;
  const std::optional<ValueId> result = node.type() == "linear" ? as_convolution(editor, node)
                                        : is_elementwise        ? elementwise(editor, node)
                                                                : over_channels(editor, node);
  if (result) editor.replace_with(from_channels_first(editor, *result, shape));
}

// Each reader of a tensor has made its own move.
void merge_repeated_moves(Function& function, ValueId first_new) {
  Graph& graph = function.graph;
  const std::set<ValueId> dead_before = unused_values(graph);
  std::map<std::tuple<std::string, ValueId, Ints>, ValueId> moves;
  std::map<ValueId, ValueId> twins;
  for (Op& op : graph.ops) {
    const bool names_its_inputs = op.find(kCaptured) != nullptr;
    for (ValueId& id : op.inputs) id = twins.contains(id) && !names_its_inputs ? twins.at(id) : id;
    if ((op.type != "reshape" && op.type != "transpose") || op.outputs[0] < first_new) continue;
    const Ints how = Node(graph, op).ints(op.type == "reshape" ? "shape" : "perm");
    twins[op.outputs[0]] =
        moves.try_emplace({op.type, op.input("x"), how}, op.outputs[0]).first->second;
  }
  remove_unused(graph, dead_before);
}

}  // namespace

bool is_from_channels_first(Editor& editor, ValueId value) {
  return before_move_back(editor, value).has_value();
}

ValueId to_channels_first(Editor& editor, ValueId value) {
  const Ints last = in_four_axes(editor.graph()[value].shape);
  const Ints first = permuted(last, kEndsSwapped);
  if (const std::optional<ValueId> earlier = before_move_back(editor, value))
    return build::reshape(editor, *earlier, first);
  if (last[1] == 1 || last[3] == 1) return build::reshape(editor, value, first);
  return build::transpose(editor, build::reshape(editor, value, last), kEndsSwapped);
}

ValueId from_channels_first(Editor& editor, ValueId value, const Ints& shape) {
  return build::reshape(editor, build::transpose(editor, value, kEndsSwapped), shape);
}

size_t put_channels_first(Function& function, RegionVerifier& checks, const AneLimits& limits) {
  if (std::ranges::count(function.graph.ops, "linear", &Op::type) == 0) return 0;
  const auto first_new = static_cast<ValueId>(function.graph.values.size());
  const size_t count = Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    rewrite_op(editor, node, limits);
  });
  merge_repeated_moves(function, first_new);
  return count;
}

}  // namespace modelwhy::coreml
