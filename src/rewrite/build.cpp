#include "rewrite/build.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "evaluate/functions.h"
#include "ir/elements.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr std::string_view kRestoresType = "restores_type";
// An outer product can be any size. Only fold_constants, which has a budget, stores a large one.
constexpr int64_t kMostElementsGained = 1 << 18;
// A broadcast stores a one for each step along its axis: at most 16 MiB of them.
constexpr int64_t kLongestBroadcast = 1 << 22;

ValueId derived_constant(Rewriter& r, ValueId source, const Ints& shape, Bytes data) {
  return r.add_constant({.dtype = r[source].dtype, .shape = shape, .data = std::move(data)});
}

bool is_plain_constant(const Value& value) { return value.is_constant() && !value.quantization; }

Bytes broadcast_floats(const Value& tensor, const Ints& shape) {
  if (tensor.shape == shape) return tensor.data;
  return gather_strided(tensor.data, DType::F32, shape,
                        broadcast_strides(tensor.shape, shape.size()));
}

// Rounding these four from double gives what float arithmetic does.
Bytes arithmetic(Xnn type, const Value& a, const Value& b, const Ints& shape) {
  return lazy_elements(
      DType::F32, element_count(shape), std::string(definition_of(type).name),
      {broadcast_floats(a, shape), broadcast_floats(b, shape)},
      [type](std::span<const Bytes> sides, int64_t first, int64_t count) {
        std::vector<double> result = elements_of(DType::F32, sides[0], first, count);
        std::ranges::transform(result, elements_of(DType::F32, sides[1], first, count),
                               result.begin(), reference::function_of(type));
        return result;
      });
}

// StaticReshape infers one size, so one axis of the result must hold all that vary.
size_t axis_that_varies(const Rewriter& r, ValueId x, const Ints& shape) {
  const Ints& from = r[x].shape;
  const int64_t before =
      element_count({from.begin(), from.begin() + std::countr_zero(r.varying(x))});
  const int64_t after = element_count({from.begin() + std::bit_width(r.varying(x)), from.end()});
  for (auto axis = shape.begin(); axis != shape.end(); ++axis) {
    if (before % element_count({shape.begin(), axis}) == 0 &&
        after % element_count({axis + 1, shape.end()}) == 0)
      return axis - shape.begin();
  }
  throw Declined("a reshape would have to infer two sizes that vary");
}

void require_fits_node(const Value& value) {
  require(value.rank() <= executorch::kMaxXnnRank, kTooManyAxes);
  require(value.elements() > 0, kIsEmpty);
}

ValueId convert_node(Rewriter& r, ValueId x, DType dtype, std::vector<Attr> attrs = {}) {
  Value result = r[x];
  result.dtype = dtype;
  require(is_plain_float(r[x]) && is_plain_float(result), kNotFloat);
  require_fits_node(result);
  return r.emit(executorch::xnn_op(Xnn::Convert, {x}, std::move(attrs)), result);
}

// No node may hold a weight in fp16: on a core without fp16 arithmetic, such as a Cortex-A53,
// ExecuTorch 1.6 crashes as it loads one into the weight cache.
void widen_inputs(Rewriter& r, Op& op) {
  for (ValueId& input : op.inputs) {
    require(is_plain_float(r[input]), kNotFloat);
    const bool must_be_stored = op.kind == Kind::Convolution;
    input = is_widened_on_each_call(r[input]) && !must_be_stored ? convert_each_call(r, input)
                                                                 : convert(r, input, DType::F32);
  }
}

bool slides_over_any_batch(const Rewriter& r, const Op& op) {
  return (op.kind == Kind::Convolution || op.kind == Kind::Pool) && !r.is_fixed(op.operand(), 0);
}

// These nodes fail on an empty axis, where the kernels do not, and any axis that varies may be one.
void require_no_empty_axis(const Rewriter& r, const Op& op) {
  constexpr std::string_view kMayBeEmpty =
      "XNNPACK fails on an empty axis, and one that varies may be empty";
  const auto is_fixed = [&](ValueId value, size_t from_end) {
    return r[value].rank() >= from_end && r.is_fixed(value, r[value].rank() - from_end);
  };
  if (slides_over_any_batch(r, op)) {  // which is no loss if a node of the old file did so too
    require(std::ranges::any_of(
                r.graph().ops,
                [&](const Op& old) { return old.is_xnnpack() && slides_over_any_batch(r, old); }),
            kMayBeEmpty);
  }
  if (op.kind == Kind::Softmax) require(is_fixed(op.operand(), 1), kMayBeEmpty);
  const auto matmul = as<MatMulOp>(op);
  if (!matmul) return;
  const size_t columns = matmul->is_rhs_transposed() ? 2 : 1;
  require(is_fixed(matmul->lhs(), 2) && is_fixed(matmul->rhs(), columns) &&
              (is_fixed(matmul->lhs(), 1) || is_fixed(matmul->rhs(), 3 - columns)),
          kMayBeEmpty);
}

}  // namespace

bool restores_type(const Op& op) { return op.find(kRestoresType) != nullptr; }

void require_safe_floats(const Rewriter& r, const Op& op) {
  if (!op.is_kernel()) return;
  require(is_plain_float(r[op.result()]), kNotFloat);
  require(r.numerics().may_flush(op), kDenormalsMatter);
  require(!is_approximated(op) || r.numerics().may_be_approximate(op.result()), kLastBitsMatter);
}

bool is_widened_on_each_call(const Value& value) {
  constexpr int64_t kMostElementsStored = 1 << 14;
  return value.dtype == DType::F16 && value.elements() > kMostElementsStored;
}

ValueId constant(Rewriter& r, DType dtype, const Ints& shape, const std::vector<double>& elements) {
  return r.add_constant({.dtype = dtype, .shape = shape, .data = encode_elements(dtype, elements)});
}

ValueId scalar(Rewriter& r, double number) {
  require(number == 0 || !std::isfinite(number) || std::isnormal(static_cast<float>(number)),
          "a number in it is too small or large for fp32");
  return constant(r, DType::F32, {}, {number});
}

ValueId node(Rewriter& r, Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs) {
  Op op = executorch::xnn_op(type, std::move(inputs), std::move(attrs));
  require(op.def->since_minor <= r.options().runtime_minor,
          "the oldest runtime that the file must run on lacks the node");
  require_no_empty_axis(r, op);
  require(op.kind != Kind::MatMul || r[op.operand()].shape.back() <= kLongestChain,
          "XNNPACK's matmul is inexact over more than 1,024 terms");
  if (!op.moves_bytes()) widen_inputs(r, op);
  Value result = r[op.operand()];
  for (const ValueId input : op.inputs) {
    const Value& value = r[input];
    require(!op.moves_bytes() || (is_movable_by_node(value) && value.dtype == result.dtype &&
                                  value.same_quantization(result)),
            "XNNPACK moves only floats and 8-bit quantized tensors");
    require_fits_node(value);
    result.dynamic = result.dynamic || value.dynamic;
  }
  result.shape = executorch::node_output_shape(r.graph(), op);
  require_fits_node(result);
  return r.emit(std::move(op), result);
}

ValueId rebuilt(Rewriter& r, const Op& op, std::vector<ValueId> inputs) {
  Op copy = op;
  copy.inputs = std::move(inputs);
  Value result = r[op.result()];
  result.dynamic =
      std::ranges::any_of(copy.inputs, [&](ValueId input) { return r[input].dynamic; });
  if (op.is_xnnpack()) {
    result.shape = executorch::node_output_shape(r.graph(), copy);
  } else {
    require(result.dim_order.empty(), kHasDimOrder);
    result.shape = {};
    for (const ValueId input : copy.inputs)
      result.shape = broadcast_shape(result.shape, r[input].shape);
  }
  return r.emit(std::move(copy), result);
}

std::vector<ValueId> inputs_with(const Op& op, ValueId old, ValueId replacement) {
  std::vector<ValueId> inputs = op.inputs;
  std::ranges::replace(inputs, old, replacement);
  return inputs;
}

ValueId reshape(Rewriter& r, ValueId x, const Ints& shape) {
  Value result = r[x];
  if (result.shape == shape) return x;
  require(result.elements() == element_count(shape), kOddArguments);
  if (is_plain_constant(result))
    return r.add_constant({.dtype = result.dtype, .shape = shape, .data = result.data});
  require(!result.marks.inside_delegate && (!result.quantization || is_movable_by_node(result)),
          "a packed or per-channel weight cannot be reshaped");
  if (!result.dynamic && (result.dim_order.empty() || result.memory.planned)) {
    result.shape = shape;
    return r.emit(executorch::view_op(x, kNoValue), result);
  }
  Ints sizes = shape;
  if (r.varying(x) != 0) sizes[axis_that_varies(r, x, shape)] = 0;
  return node(r, Xnn::StaticReshape, {x}, {Attr::of_ints("new_shape", sizes)});
}

ValueId with_rank(Rewriter& r, ValueId x, size_t rank) {
  require(r[x].rank() <= rank, kTooManyAxes);
  return reshape(r, x, left_padded(r[x].shape, rank, 1));
}

ValueId transpose(Rewriter& r, ValueId x, const Ints& order) {
  require(is_permutation(order, r[x].rank()), kOddArguments);
  if (std::ranges::is_sorted(order)) return x;
  const Ints shape = permuted(r[x].shape, order);
  if (keeps_memory_order(r[x].shape, order) && std::popcount(r.varying(x)) <= 1)
    return reshape(r, x, shape);
  if (is_plain_constant(r[x])) return derived_constant(r, x, shape, transposed_data(r[x], order));
  return node(r, Xnn::StaticTranspose, {x}, {Attr::of_ints("perm", order)});
}

ValueId swap_axes(Rewriter& r, ValueId x, size_t a, size_t b) {
  Ints order = identity_order(r[x].rank());
  require(std::max(a, b) < order.size(), kOddArguments);
  std::swap(order[a], order[b]);
  return transpose(r, x, order);
}

ValueId slice(Rewriter& r, ValueId x, size_t axis, int64_t start, int64_t size) {
  Ints shape = r[x].shape;
  require(axis < shape.size() && r.is_fixed(x, axis), kSizeVaries);
  Ints offsets(shape.size());
  offsets[axis] = start;
  shape[axis] = size;
  return crop(r, x, offsets, shape);
}

ValueId crop(Rewriter& r, ValueId x, const Ints& offsets, const Ints& shape) {
  const Ints whole = r[x].shape;
  const Ints strides = strides_of(whole);
  Ints sizes = shape;
  int64_t start = 0;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    require(offsets[axis] >= 0 && shape[axis] > 0 && offsets[axis] + shape[axis] <= whole[axis],
            "a slice would be empty, or reach past its tensor");
    require(r.is_fixed(x, axis) || shape[axis] == whole[axis], kSizeVaries);
    if (!r.is_fixed(x, axis)) sizes[axis] = 0;  // the whole axis
    start += offsets[axis] * strides[axis];
  }
  if (shape == whole) return x;
  if (is_plain_constant(r[x]))
    return derived_constant(r, x, shape,
                            gather_strided(r[x].data, r[x].dtype, shape, strides, start));
  return node(r, Xnn::StaticSlice, {x},
              {Attr::of_ints("offsets", offsets), Attr::of_ints("sizes", sizes)});
}

ValueId gather(Rewriter& r, ValueId x, size_t axis, const Ints& positions) {
  Ints shape = r[x].shape;
  require(is_plain_constant(r[x]) && is_plain_float(r[x]) && axis < shape.size(),
          "its weight is not a stored float tensor");
  const int64_t size = std::exchange(shape[axis], std::ssize(positions));
  const int64_t run = byte_count(r[x].dtype, {strides_of(shape)[axis]});
  const auto make = [=](std::span<const Bytes> sources, int64_t first, int64_t count) {
    std::vector<uint8_t> bytes(count * run);
    for (int64_t i = first; i < first + count; ++i) {
      const int64_t position = positions[i % shape[axis]];
      if (position < 0 || position >= size) continue;
      const Bytes part =
          sources[0].slice((i / shape[axis] * size + position) * run, run, "a weight");
      std::memcpy(&bytes[(i - first) * run], part.data(), run);
    }
    return Bytes::of(std::move(bytes));
  };
  const std::string steps =
      fmt::format("{} of {} runs of {}", fmt::join(positions, ","), size, run);
  return derived_constant(r, x, shape,
                          Bytes::lazy(byte_count(r[x].dtype, shape),
                                      {steps, {r[x].data}, static_cast<size_t>(run), make}));
}

ValueId concat(Rewriter& r, std::vector<ValueId> parts, size_t axis) {
  constexpr std::array kJoins = {Xnn::Concatenate2, Xnn::Concatenate3, Xnn::Concatenate4,
                                 Xnn::Concatenate5};
  require(!parts.empty(), kIsEmpty);
  while (parts.size() > 1) {
    std::vector<ValueId> joined;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto count = std::min<ptrdiff_t>(executorch::kMaxConcatInputs, parts.end() - first);
      joined.push_back(count == 1 ? *first
                                  : node(r, kJoins.at(count - 2), {first, first + count},
                                         {Attr::of_int("axis", static_cast<int64_t>(axis))}));
      first += count;
    }
    parts = std::move(joined);
  }
  return parts[0];
}

ValueId pad(Rewriter& r, ValueId x, const Ints& before, const Ints& after, double number) {
  return node(r, Xnn::StaticConstantPad, {x},
              {Attr::of_ints("pre_paddings", before), Attr::of_ints("post_paddings", after),
               Attr::of_float("padding_value", number)});
}

// Innermost axis first, so that the later and larger steps copy long runs.
ValueId broadcast(Rewriter& r, ValueId x, const Ints& shape) {
  x = with_rank(r, x, shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (r[x].shape[axis] == shape[axis]) continue;
    require(is_plain_float(r[x]), kNotFloat);
    require(r[x].shape[axis] == 1 && shape[axis] <= kLongestBroadcast, kTooLarge);
    Ints ones(shape.size() - axis, 1);
    ones[0] = shape[axis];
    x = node(r, Xnn::Multiply, {x, constant(r, DType::F32, ones, std::vector<double>(ones[0], 1))});
  }
  return x;
}

ValueId convert(Rewriter& r, ValueId x, DType dtype) {
  const Value& result = r[x];
  if (result.dtype == dtype) return x;
  if (is_plain_constant(result)) {
    const auto read = [from = result.dtype](std::span<const Bytes> sources, int64_t first,
                                            int64_t count) {
      return elements_of(from, sources[0], first, count);
    };
    return r.add_constant({.dtype = dtype,
                           .shape = result.shape,
                           .data = lazy_elements(dtype, result.elements(),
                                                 fmt::format("from {}", name_of(result.dtype)),
                                                 {result.data}, read)});
  }
  return convert_node(r, x, dtype);
}

ValueId convert_each_call(Rewriter& r, ValueId x) { return convert_node(r, x, DType::F32); }

ValueId typed_as(Rewriter& r, ValueId x, ValueId old) {
  if (r[x].dtype != DType::F32 || r[old].dtype != DType::F16) return x;
  return r[x].is_constant()
             ? convert(r, x, DType::F16)
             : convert_node(r, x, DType::F16, {Attr::of_int(std::string(kRestoresType), 1)});
}

ValueId binary(Rewriter& r, Xnn type, ValueId a, ValueId b) {
  const bool is_arithmetic =
      type == Xnn::Add || type == Xnn::Subtract || type == Xnn::Multiply || type == Xnn::Div;
  if (!is_arithmetic || !is_plain_constant(r[a]) || !is_plain_constant(r[b]))
    return node(r, type, {a, b});
  require(is_plain_float(r[a]) && is_plain_float(r[b]), kNotFloat);
  a = convert(r, a, DType::F32);
  b = convert(r, b, DType::F32);
  const Ints shape = broadcast_shape(r[a].shape, r[b].shape);
  require(element_count(shape) <= r[a].elements() + r[b].elements() + kMostElementsGained,
          kTooLarge);
  return derived_constant(r, a, shape, arithmetic(type, r[a], r[b], shape));
}

ValueId multiply(Rewriter& r, ValueId x, double factor) {
  return factor == 1 ? x : binary(r, Xnn::Multiply, x, scalar(r, factor));
}

ValueId divide(Rewriter& r, ValueId x, double divisor) {
  return divisor == 1 ? x : binary(r, Xnn::Div, x, scalar(r, divisor));
}

ValueId add(Rewriter& r, ValueId x, double term) {
  return term == 0 ? x : binary(r, Xnn::Add, x, scalar(r, term));
}

ValueId clamp(Rewriter& r, ValueId x, double low, double high) {
  require(low < high, "its lower bound is not below its upper one");
  return node(r, Xnn::Clamp, {x},
              {Attr::of_float("output_min", low), Attr::of_float("output_max", high)});
}

ValueId clamp_like(Rewriter& r, ValueId x, const Op& node) {
  const std::optional<Bounds> bounds = clamp_of(node);
  return bounds ? clamp(r, x, bounds->low, bounds->high) : x;
}

ValueId logical(Rewriter& r, ValueId x) {
  require(x != kNoValue && r[x].is_tensor(), kNotLiteral);
  return r[x].dim_order.empty() ? x : transpose(r, x, inverse_of(r[x].dim_order));
}

void replace_kernel(Rewriter& r, const Op& kernel, ValueId result, size_t slot) {
  const Value& old = r[kernel.outputs.at(slot)];
  result = reshape(r, result, old.logical_shape());
  if (!old.dim_order.empty()) result = transpose(r, result, old.dim_order);
  r.replace(typed_as(r, result, kernel.outputs[slot]), slot);
}

}  // namespace modelwhy::passes
