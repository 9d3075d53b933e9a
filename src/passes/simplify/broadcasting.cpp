// An op that broadcasts needs no expanded, filled or repetitive operand. A cast goes before an
// expand, which then stands next to such an op.

#include "ir/elements.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastBytesToShrink = 1024;

// Cuts each axis along which the constant only repeats.
ValueId shrunk(Rewriter& r, ValueId value) {
  for (size_t axis = 0; axis < r[value].rank(); ++axis) {
    const Value& tensor = r[value];
    const size_t step = strides_of(tensor.shape)[axis] * bits_of(tensor.dtype) / 8;
    const size_t block = step * tensor.shape[axis];
    if (tensor.shape[axis] < 2 || tensor.data.empty()) continue;
    const auto sample_at = [&](size_t start) {
      return tensor.data.slice(start, std::min<size_t>(step, 256), "a constant");
    };
    if (!sample_at(0).equals(sample_at(step))) continue;  // before a weight is computed whole
    const std::string_view bytes = tensor.data.text();
    bool repeats = true;
    for (size_t start = 0; repeats && start < static_cast<size_t>(tensor.bytes()); start += block) {
      repeats = bytes.substr(start, block - step) == bytes.substr(start + step, block - step);
    }
    if (repeats) value = slice(r, value, axis, 0, 1);
  }
  return value;
}

ValueId smaller_operand(Rewriter& r, ValueId value) {
  const Value& tensor = r[value];
  if (!tensor.is_tensor() || tensor.quantization || tensor.elements() <= 1 ||
      !tensor.dim_order.empty())
    return value;
  // Of rank 1, since a kernel's tensor of rank 0 takes no part in choosing the result's type.
  if (const auto number = uniform_value(r.graph(), r.flow(), value);
      number && is_plain_float(tensor))
    return constant(r, tensor.dtype, {1}, {*number});
  if (tensor.is_constant()) return tensor.bytes() >= kLeastBytesToShrink ? shrunk(r, value) : value;
  const Op* source = r.flow().defining_op(value);
  if (source == nullptr || !source->is(Aten::ExpandCopy)) return value;
  const Value& original = r[source->operand()];
  return original.dim_order.empty() && original.rank() > 0 ? source->operand() : value;
}

void cast_before_expand(Rewriter& r, const Op& cast) {
  const Op* expand = r.flow().defining_op(cast.operand());
  const Value& result = r[cast.result()];
  if (expand == nullptr || !expand->is(Aten::ExpandCopy) || result.dynamic ||
      result.dtype != DType::F32)
    return;
  const Value& small = r[expand->operand()];
  if (small.rank() != result.rank() || small.elements() >= result.elements() || small.dynamic ||
      expand->inputs.size() != 1 || !small.dim_order.empty() || !result.dim_order.empty())
    return;
  Op later = *expand;
  later.inputs = {rebuilt(r, cast, {expand->operand()})};
  r.replace(r.emit(std::move(later), result));
}

void use_broadcasting(Rewriter& r, const Op& op) {
  if (op.is(Aten::ToCopy, Aten::ToDimOrderCopy)) return cast_before_expand(r, op);
  if ((op.kind != Kind::Binary && op.kind != Kind::Where && op.kind != Kind::Compare) ||
      op.is(Xnn::PReLU))
    return;
  const Value& result = r[op.result()];
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    // The other operands must give the whole shape, at every size that it may have.
    Ints others;
    bool others_vary = false;
    for (size_t other = 0; other < op.inputs.size(); ++other) {
      if (other == slot) continue;
      others = broadcast_shape(others, r[op.inputs[other]].shape);
      others_vary = others_vary || r[op.inputs[other]].dynamic;
    }
    if (result.dynamic && !others_vary) continue;
    if (const auto fill = as<MaskedFillKernel>(op); fill && op.inputs[slot] == fill->self())
      continue;
    std::vector<ValueId> inputs = op.inputs;
    inputs[slot] = smaller_operand(r, inputs[slot]);
    if (inputs != op.inputs && broadcast_shape(others, r[inputs[slot]].shape) == result.shape)
      return r.replace(rebuilt(r, op, inputs));
  }
}

}  // namespace

const Pass kBroadcasts = {.info = {.name = "broadcasts",
                                   .description = "expanded or filled operands broadcast instead",
                                   .phase = Phase::Simplify,
                                   .exactness = Exactness::Exact,
                                   .repairs = "needless-copy"},
                          .body = use_broadcasting};

}  // namespace modelwhy::passes
