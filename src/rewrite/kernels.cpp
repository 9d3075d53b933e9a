#include "rewrite/kernels.h"

#include <algorithm>
#include <array>

#include "ir/ops/arguments.h"
#include "ir/ops/kernels.h"

namespace modelwhy::passes {
namespace {

constexpr const char* kLessThan = "aten::lt.Tensor_out";
constexpr const char* kWhere = "aten::where.self_out";
constexpr const char* kLargest = "aten::amax.out";
constexpr const char* kSlice = "aten::slice_copy.Tensor_out";

Attr operand_at(size_t slot) { return Attr::of_slot(Attr::Type::Input, slot); }
Attr whole_number(int64_t value) { return Attr::of_int("", value); }

ValueId call_kernel(Rewriter& r, const std::string& name, std::vector<ValueId> inputs,
                    std::vector<Attr> arguments, const Value& result) {
  for (const ValueId input : inputs) require(r[input].dim_order.empty(), kHasDimOrder);
  Op op = executorch::kernel_op(name);
  op.inputs = std::move(inputs);
  op.attrs = std::move(arguments);
  executorch::name_arguments(op);
  executorch::add_result_arguments(op, 1);
  return r.emit(std::move(op), result);
}

}  // namespace

bool may_find_length(const Options& options) {
  return options.allow_kernels ||
         std::ranges::all_of(
             std::array{kLessThan, kWhere, kLargest, kSlice},
             [&](const char* name) { return options.linked_kernels.contains(name); });
}

ValueId less_than(Rewriter& r, ValueId a, ValueId b) {
  return call_kernel(r, kLessThan, {a, b}, {operand_at(0), operand_at(1)},
                     {.dtype = DType::Bool, .shape = broadcast_shape(r[a].shape, r[b].shape)});
}

ValueId where(Rewriter& r, ValueId condition, ValueId if_true, ValueId if_false) {
  const Ints sides = broadcast_shape(r[if_true].shape, r[if_false].shape);
  return call_kernel(
      r, kWhere, {condition, if_true, if_false}, {operand_at(0), operand_at(1), operand_at(2)},
      {.dtype = r[if_true].dtype, .shape = broadcast_shape(r[condition].shape, sides)});
}

ValueId largest_as_size(Rewriter& r, ValueId integers) {
  const ValueId largest = call_kernel(r, kLargest, {integers},
                                      {operand_at(0),
                                       Attr::of_ints("", identity_order(r[integers].rank())),
                                       {.type = Attr::Type::Bool}},
                                      {.dtype = DType::I64});
  return call_kernel(r, "aten::_local_scalar_dense", {largest}, {operand_at(0)},
                     {.dtype = DType::I64, .literal = whole_number(0)});
}

ValueId cut_to_length(Rewriter& r, ValueId x, size_t axis, ValueId length) {
  Value result = r[x];
  result.dynamic = true;
  return call_kernel(r, kSlice, {x, length},
                     {operand_at(0), whole_number(static_cast<int64_t>(axis)), whole_number(0),
                      operand_at(1), whole_number(1)},
                     result);
}

ValueId view_at_length(Rewriter& r, ValueId x, const Ints& bounds, VaryingAxes::Mask varying,
                       ValueId length) {
  Attr sizes = Attr::of_ints("", bounds);
  for (size_t axis = 0; axis < bounds.size(); ++axis) {
    if ((varying >> axis & 1) != 0) sizes.items[axis] = operand_at(1);
  }
  Value result = r[x];
  result.shape = bounds;
  return call_kernel(r, std::string(executorch::kViewKernel), {x, length}, {operand_at(0), sizes},
                     result);
}

ValueId sliced_like(Rewriter& r, Op kernel, ValueId x, size_t axis, const Value& result) {
  require(r[x].dim_order.empty(), kHasDimOrder);
  kernel.inputs = {x};
  *std::ranges::find(kernel.attrs, "dim", &Attr::name) =
      Attr::of_int("dim", static_cast<int64_t>(axis));
  return r.emit(std::move(kernel), result);
}

}  // namespace modelwhy::passes
