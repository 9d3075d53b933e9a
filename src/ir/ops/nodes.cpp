#include "ir/ops/nodes.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace modelwhy::executorch {
namespace {

using enum Kind;

void require_rank(const Op& op, const Ints& shape, size_t least, size_t most = kMaxXnnRank) {
  if (shape.size() < least || shape.size() > most) fail("{} has rank {}", op.name, shape.size());
}

// Convolution and pooling, over NHWC.
Ints windowed_shape(const Op& op, Ints shape) {
  require_rank(op, shape, 4, 4);
  const bool pools = op.kind == Pool;
  const auto field = [&](const std::string& name, int64_t otherwise) {
    return op.find(name) != nullptr ? op.integer(name) : otherwise;
  };
  const auto extent = [&](int64_t size, const std::string& axis, int64_t padding) {
    const int64_t kernel = op.integer((pools ? "pooling_" : "kernel_") + axis);
    const int64_t stride = field((pools ? "stride_" : "subsampling_") + axis, kernel);
    const int64_t dilation = std::max<int64_t>(field("dilation_" + axis, 1), 1);
    if (stride < 1 || std::max({kernel, stride, dilation}) > INT32_MAX / 2) {
      fail("{} has an impossible window", op.name);
    }
    const int64_t span = (kernel - 1) * dilation + 1;
    if (!op.is(Xnn::ConvTranspose2d))
      return std::max<int64_t>(size + padding - span, 0) / stride + 1;
    return stride * (size - 1) + field("adjustment_" + axis, 0) + span - padding;
  };
  shape[1] = extent(shape[1], "height", field("padding_top", 0) + field("padding_bottom", 0));
  shape[2] = extent(shape[2], "width", field("padding_left", 0) + field("padding_right", 0));
  if (!pools) shape[3] = element_count({op.integer("groups"), op.integer("group_output_channels")});
  return shape;
}

Ints matmul_shape(const Op& op, Ints a, const Ints& b) {
  const bool flagged = (flags_of(op) & kTransposedWeightFlag) != 0;
  if (op.kind == Linear) {
    require_rank(op, a, 1);
    require_rank(op, b, 2, 2);
    a.back() = b[flagged ? 1 : 0];
    return a;
  }
  require_rank(op, a, 2);
  require_rank(op, b, 2);
  Ints shape = broadcast_shape({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a[a.size() - 2], b[b.size() - (flagged ? 2 : 1)]});
  return shape;
}

Ints reshaped(const Op& op, const Ints& input) {
  Ints shape = op.ints("new_shape");
  if (const auto inferred = std::ranges::find(shape, 0); inferred != shape.end()) {
    *inferred = 1;
    *inferred = element_count(input) / std::max<int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != element_count(input)) fail("{} changes the size", op.name);
  return shape;
}

Ints averaged(const Op& op, Ints shape) {
  require_rank(op, shape, 3);
  std::fill(shape.end() - 3, shape.end() - 1, 1);
  if ((flags_of(op) & kKeepDimsFlag) == 0) shape.erase(shape.end() - 3, shape.end() - 1);
  return shape;
}

Ints per_axis(const Op& op, std::string_view name, const Ints& shape) {
  Ints items = op.ints(name);
  require_rank(op, items, shape.size(), shape.size());
  return items;
}

}  // namespace

const OpDef* find_node_type(std::string_view type) {
  const auto found = std::ranges::find(node_definitions(), type, &OpDef::name);
  return found == node_definitions().end() || found->trace_name.empty() ? nullptr : &*found;
}

const OpDef* find_traced_type(std::string_view event) {
  const std::string_view name = event.substr(0, event.find(" ("));
  if (name == "Copy") return &definition_of(Xnn::Copy);
  if (event.find("DWConv") != std::string_view::npos) return &definition_of(Xnn::DepthwiseConv2d);
  const auto found = std::ranges::find(node_definitions(), name, &OpDef::trace_name);
  return found == node_definitions().end() || name.empty() ? nullptr : &*found;
}

Op xnn_op(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs) {
  const OpDef& def = definition_of(type);
  return {.type = std::string(def.name),
          .name = fmt::format("XNN{}", def.name),
          .kind = def.kind,
          .backend = std::string(kXnnpackDevice),
          .inputs = std::move(inputs),
          .attrs = std::move(attrs),
          .def = &def};
}

void verify_operands(const Op& node) {
  const std::string_view names = node.def->arguments;
  const auto most = std::ranges::count(names, ' ') + 1;
  if (std::ssize(node.inputs) > most ||
      std::ssize(node.inputs) < most - std::ranges::count(names, '?'))
    fail("{} has {} operands, but takes: {}", node.name, node.inputs.size(), names);
}

Ints node_output_shape(const Graph& graph, const Op& op) {
  Ints shape = graph[op.inputs.at(0)].shape;
  switch (op.kind) {
    case Binary:
      return broadcast_shape(shape, graph[op.inputs.at(1)].shape);
    case Linear:
    case MatMul:
      return matmul_shape(op, shape, graph[op.inputs.at(1)].shape);
    case Convolution:
    case Pool:
      return windowed_shape(op, shape);
    case Reduce:
      return averaged(op, shape);
    case Reshape:
      return reshaped(op, shape);
    case Resize:
      require_rank(op, shape, 4, 4);
      return {shape[0], op.integer("new_height"), op.integer("new_width"), shape[3]};
    case Transpose:
      if (!is_permutation(op.ints("perm"), shape.size())) fail("{} has a bad order", op.name);
      return permuted(shape, op.ints("perm"));
    case Slice: {
      const Ints offsets = per_axis(op, "offsets", shape);
      const Ints sizes = per_axis(op, "sizes", shape);
      for (size_t i = 0; i < shape.size(); ++i) {
        if (sizes[i] != 0 || offsets[i] != 0) shape[i] = std::min(sizes[i], shape[i] - offsets[i]);
      }
      return shape;
    }
    case Pad: {
      const Ints before = per_axis(op, "pre_paddings", shape);
      const Ints after = per_axis(op, "post_paddings", shape);
      for (size_t i = 0; i < shape.size(); ++i) shape[i] += before[i] + after[i];
      return shape;
    }
    case Concat: {
      const size_t axis = op.integer("axis");
      for (const ValueId input : op.inputs) require_rank(op, graph[input].shape, axis + 1);
      for (size_t i = 1; i < op.inputs.size(); ++i) shape[axis] += graph[op.inputs[i]].shape[axis];
      return shape;
    }
    default:
      return shape;
  }
}

int64_t flags_of(const Op& op) { return op.find(kFlags) != nullptr ? op.integer(kFlags) : 0; }

bool has_fused_clamp(const Op& op) {
  return op.find("output_min") != nullptr &&
         (op.number("output_min") > -INFINITY || op.number("output_max") < INFINITY);
}

bool is_packed_at_load(const Graph& graph, const Op& op, size_t slot) {
  if (slot == 0 || (op.kind != Linear && op.kind != Convolution)) return false;
  // If either the filter or the bias arrives at run time, neither is packed.
  return std::all_of(op.inputs.begin() + 1, op.inputs.end(), [&](ValueId weight) {
    return graph[weight].is_constant() || graph[weight].marks.inside_delegate;
  });
}

bool cannot_leave_delegate(const Value& value) {
  return value.quantization && value.quantization->scheme == Quantization::Scheme::Dynamic;
}

}  // namespace modelwhy::executorch
