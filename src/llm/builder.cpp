#include "llm/builder.h"

#include <algorithm>

#include "ir/ops/arguments.h"
#include "ir/ops/kernels.h"
#include "ir/ops/views.h"
#include "rewrite/dead_code.h"
#include "rewrite/facts/match.h"

namespace modelwhy::llm {
namespace {

using passes::require;

constexpr const char* kSlice = "aten::slice_copy.Tensor_out";
constexpr const char* kSelect = "aten::select_copy.int_out";
constexpr const char* kArange = "aten::arange.start_out";
constexpr const char* kEmbedding = "aten::embedding.out";
constexpr const char* kIndex = "aten::index.Tensor_out";
constexpr const char* kAdd = "aten::add.out";

const Attr kFalse{.type = Attr::Type::Bool};

Value whole_number() { return {.dtype = DType::I64, .literal = literal(0)}; }

}  // namespace

void Builder::finish() {
  graph_.ops = std::move(ops_);
  passes::remove_dead_code(graph_);
  verify(graph_);
}

void Builder::keep(Op op) {
  require(options_.allow_xnnpack || !op.is_xnnpack(), "the file was made for another backend");
  op.origin = origin_ = op.origin < 0 ? origin_ : op.origin;
  if (op.is_xnnpack()) made_by_nodes_.insert(op.outputs.begin(), op.outputs.end());
  ops_.push_back(std::move(op));
}

ValueId Builder::emit(Op op, const std::vector<Value>& results) {
  op.outputs.clear();
  for (const Value& result : results) {
    require(!op.is_xnnpack() || result.rank() <= executorch::kMaxXnnRank, passes::kTooManyAxes);
    op.outputs.push_back(graph_.add({.dtype = result.dtype,
                                     .shape = result.shape,
                                     .dynamic = result.dynamic,
                                     .quantization = result.quantization,
                                     .literal = result.literal,
                                     .memory = {.planned = !op.is(Aten::EtView)}}));
  }
  op.payload = nullptr;
  keep(std::move(op));
  return ops_.back().result();
}

void Builder::give_to(ValueId made, ValueId result) {
  if (ops_.back().result() != made || !ops_.back().is_xnnpack())
    return keep(executorch::view_op(made, result));
  made_by_nodes_.insert(ops_.back().outputs[0] = result);
}

ValueId Builder::constant(DType dtype, const Ints& shape, const std::vector<double>& elements) {
  return graph_.add({.dtype = dtype,
                     .shape = shape,
                     .storage = Storage::Constant,
                     .data = encode_elements(dtype, elements)});
}

ValueId Builder::ramp(DType dtype, const Ints& shape, int64_t step) {
  std::vector<double> elements(element_count(shape));
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = static_cast<double>(i * step);
  return constant(dtype, shape, elements);
}

ValueId Builder::node(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs) {
  const Op op = executorch::xnn_op(type, std::move(inputs), std::move(attrs));
  Value result = graph_[op.operand()];
  result.shape = executorch::node_output_shape(graph_, op);
  result.dynamic =
      std::ranges::any_of(op.inputs, [&](ValueId input) { return graph_[input].dynamic; });
  return emit(op, {result});
}

ValueId Builder::clamp(ValueId x, double low, double high) {
  return node(Xnn::Clamp, {x},
              {Attr::of_float("output_min", low), Attr::of_float("output_max", high)});
}

ValueId Builder::transpose(ValueId x, const Ints& order) {
  if (std::ranges::is_sorted(order)) return x;
  return node(Xnn::StaticTranspose, {x}, {Attr::of_ints("perm", order)});
}

ValueId Builder::reshape(ValueId x, const Ints& shape, size_t varying) {
  Value result = graph_[x];
  if (result.shape == shape) return x;
  require(result.dim_order.empty(), passes::kHasDimOrder);
  require(!executorch::cannot_leave_delegate(result), "a quantized tensor would change its shape");
  result.shape = shape;
  if (!result.dynamic) return emit(executorch::view_op(x, kNoValue), {result});
  Ints sizes = shape;
  const bool is_in_call = made_by_nodes_.contains(x) && passes::is_movable_by_node(result);
  sizes[varying] = is_in_call ? 0 : -1;
  if (is_in_call) return node(Xnn::StaticReshape, {x}, {Attr::of_ints("new_shape", sizes)});
  return kernel(std::string(executorch::kViewKernel), {x, Attr::of_ints("", sizes)}, result);
}

bool Builder::may_call(const std::string& kernel) const {
  return options_.allow_kernels || options_.linked_kernels.contains(kernel) ||
         executorch::is_prim_op(kernel);
}

ValueId Builder::kernel(const std::string& name, const std::vector<Argument>& arguments,
                        const Value& result) {
  require(may_call(name), "it needs kernels that the old file does not use (see --allow kernels)");
  Op op = executorch::kernel_op(name);
  for (const Argument& argument : arguments) {
    const ValueId* operand = std::get_if<ValueId>(&argument);
    if (operand != nullptr) op.inputs.push_back(*operand);
    const Attr slot = Attr::of_slot(Attr::Type::Input, op.inputs.size() - 1);
    const bool is_index = op.is(Aten::Index) && op.attrs.size() == 1;
    op.attrs.push_back(operand == nullptr ? std::get<Attr>(argument)
                       : is_index ? Attr{.type = Attr::Type::OptionalTensorList, .items = {slot}}
                                  : slot);
  }
  executorch::name_arguments(op);
  executorch::add_result_arguments(op, 1);
  return emit(std::move(op), {result});
}

ValueId Builder::arithmetic(const std::string& name, ValueId a, const Argument& b) {
  return kernel(fmt::format("executorch_prim::{}.Scalar", name), {a, b}, whole_number());
}

ValueId Builder::number_in(ValueId tensor) {
  if (!is_float(graph_[tensor].dtype))
    return kernel("aten::_local_scalar_dense", {tensor}, whole_number());
  const ValueId real = kernel("aten::_local_scalar_dense", {tensor},
                              {.dtype = DType::F64, .literal = Attr::of_float("", 0)});
  return kernel("executorch_prim::trunc.Scalar", {real}, whole_number());
}

ValueId Builder::size_of(ValueId tensor, size_t axis) {
  return kernel("aten::sym_size.int", {tensor, literal(static_cast<int64_t>(axis))},
                whole_number());
}

ValueId Builder::counted(ValueId count, int64_t most) {
  const Value result{.dtype = DType::I64, .shape = {most}, .dynamic = true};
  if (!may_call(kSlice)) return kernel(kArange, {literal(0), count, literal(1)}, result);
  return kernel(kSlice, {ramp(DType::I64, {most}), literal(0), literal(0), count, literal(1)},
                result);
}

ValueId Builder::first_rows(ValueId matrices, ValueId count) {
  Value result = graph_[matrices];
  result.dynamic = true;
  if (may_call(kSlice))
    return kernel(kSlice, {matrices, literal(1), literal(0), count, literal(1)}, result);
  const Ints& shape = result.shape;
  const auto [numbers, is_new] = row_numbers_.try_emplace({count, shape[0], shape[1]});
  if (is_new) {
    numbers->second = kernel(
        kAdd, {ramp(DType::I64, {shape[0], 1}, shape[1]), counted(count, shape[1]), literal(1)},
        {.dtype = DType::I64, .shape = {shape[0], shape[1]}, .dynamic = true});
  }
  const ValueId rows = reshape(matrices, {shape[0] * shape[1], shape[2]});
  return kernel(kEmbedding, {rows, numbers->second, literal(-1), kFalse, kFalse}, result);
}

ValueId Builder::last_row(ValueId x) {
  Value result = graph_[x];
  result.dynamic = false;
  if (!may_call(kSelect)) {
    result.shape[0] = 1;
    return kernel(kSlice, {x, literal(0), literal(-1), literal(INT32_MAX), literal(1)}, result);
  }
  result.shape.erase(result.shape.begin());
  return kernel(kSelect, {x, literal(0), literal(-1)}, result);
}

// By looking them up, since a language model has a kernel for that.
ValueId Builder::as_floats(ValueId integers, int64_t limit) {
  const int64_t count = graph_[integers].elements();
  const Value result{.shape = {count, 1}, .dynamic = graph_[integers].dynamic};
  const ValueId table = ramp(DType::F32, {limit, 1});
  const ValueId rows = reshape(integers, {count});
  if (!may_call(kEmbedding)) return kernel(kIndex, {table, rows}, result);
  return kernel(kEmbedding, {table, rows, literal(-1), kFalse, kFalse}, result);
}

}  // namespace modelwhy::llm
