// Ops whose result is their input: copies, reshapes that could be views, and arithmetic with a
// neutral constant.

#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/executorch/value_table.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

bool is_neutral(std::string_view function, size_t slot, double number) {
  if (function == "Add" || (function == "Subtract" && slot == 1)) return number == 0;
  if (function == "Multiply" || (function == "Div" && slot == 1)) return number == 1;
  return (function == "Maximum" && number == -INFINITY) ||
         (function == "Minimum" && number == INFINITY);
}

void drop_neutral(Rewriter& r, const Op& op, const Numerics& numerics) {
  const Value& result = r[op.outputs[0]];
  const std::string_view function = function_of(r.graph(), op);
  // Adding 0 turns -0 into 0, which a division or an angle tells apart.
  const auto replace = [&](ValueId kept) {
    if (function != "Add" || !numerics.uses(op.outputs[0]).is_magnified) r.replace(kept);
  };
  if (op.inputs.size() == 1) {
    const Attr* other = op.type == "rsub" ? nullptr : op.find("other");
    if (other != nullptr && is_neutral(function, 1, other->as_number()) &&
        r[op.inputs[0]].same_type(result))
      replace(op.inputs[0]);
    return;
  }
  for (size_t slot = 0; slot < 2; ++slot) {
    const ValueId kept = op.inputs[1 - slot];
    if (!r[kept].same_type(result) || (result.dynamic && !r[kept].dynamic)) continue;
    const auto number = uniform_value(r.graph(), r.flow(), op.inputs[slot]);
    if (number && is_neutral(function, slot, *number)) return replace(kept);
  }
}

void drop_settled_where(Rewriter& r, const Op& op) {
  const bool fills = op.type == "masked_fill";
  const auto condition = uniform_value(r.graph(), r.flow(), op.input(fills ? "mask" : "condition"));
  if (!condition || (fills && *condition != 0)) return;
  const ValueId kept = op.input(fills || *condition != 0 ? "self" : "other");
  if (r[kept].same_type(r[op.outputs[0]]) && r[kept].dynamic == r[op.outputs[0]].dynamic)
    r.replace(kept);
}

void simplify_sized_view(Rewriter& r, const Op& op) {
  const ValueId input = op.inputs[0];
  const Value& result = r[op.outputs[0]];
  if (!result.dynamic && !r[input].dynamic)
    return r.replace(r.emit(executorch::view_op(input, kNoValue), result));
  if (std::popcount(r.varying(op.outputs[0])) != 1 || !r[input].dim_order.empty()) return;
  if (r[input].shape == result.shape && r.varying(input) == r.varying(op.outputs[0]))
    return r.replace(input);
}

// The only part of a join that has elements.
ValueId only_part(const Rewriter& r, const Op& op) {
  std::vector<ValueId> parts = op.inputs;
  std::erase_if(parts, [&](ValueId part) { return r[part].elements() == 0; });
  return parts.size() == 1 ? parts[0] : kNoValue;
}

}  // namespace

void drop_copies(Rewriter& r, const Op& op, const Numerics& numerics) {
  if (op.inputs.empty()) return;
  if (op.kind == Kind::Binary) return drop_neutral(r, op, numerics);
  if (op.kind == Kind::Where) return drop_settled_where(r, op);
  if (op.type == "et_view") return simplify_sized_view(r, op);

  const Value& result = r[op.outputs[0]];
  ValueId source = op.inputs[0];
  if (op.kind == Kind::Concat) source = only_part(r, op);
  if (op.type == "copy") source = op.input("self");
  if (source == kNoValue || r[source].dtype != result.dtype ||
      !r[source].same_quantization(result) || r[source].elements() != result.elements() ||
      op.outputs.size() > 1) {
    return;
  }
  switch (op.kind) {
    case Kind::Reshape:
      // With dynamic shapes, a view_copy may split an axis in a way that the bounds do not show.
      if (op.is_kernel() && (op.type != "view_copy" || !result.dynamic))
        replace_kernel(r, op, logical(r, source));
      return;
    case Kind::Slice:
    case Kind::Pad:
      // Equal bounds prove nothing if a size is symbolic or a padding is negative.
      if (op.inputs.size() > 1 || (op.kind == Kind::Pad && op.is_kernel()) ||
          (result.dynamic && op.is_xnnpack()))
        return;
      [[fallthrough]];
    case Kind::Cast:
    case Kind::Copy:
    case Kind::Concat:
    case Kind::Expand:  // the exporter never broadcasts along an axis whose size is symbolic
      if (result.dynamic && !r[source].dynamic) return;
      if (op.is_xnnpack() || r[source].same_type(result)) return r.replace(source);
      return replace_kernel(r, op, logical(r, source));
    default:
      return;
  }
}

}  // namespace modelwhy::passes
