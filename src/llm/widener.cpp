#include "llm/widener.h"

#include <algorithm>

#include "ir/ops/views.h"
#include "rewrite/facts/match.h"

namespace modelwhy::llm {
namespace {

using passes::require;

constexpr std::string_view kNoWideForm = "one of its ops has no form for several tokens";

// The axes that matter to an op whose operands are aligned at their ends. The last always does.
Ints kept_axes(const Graph& graph, const Op& op) {
  const size_t rank = std::max<size_t>(graph[op.result()].rank(), 1);
  Ints kept;
  for (size_t axis = 0; axis < rank; ++axis) {
    const auto is_long = [&](ValueId value) {
      return left_padded(graph[value].shape, rank, 1)[axis] > 1;
    };
    const bool has_weights = LayerOp::matches(op);
    if (axis + 1 == rank || is_long(op.result()) ||
        (!has_weights && std::ranges::any_of(op.inputs, is_long)))
      kept.push_back(static_cast<int64_t>(axis));
  }
  return kept;
}

bool only_renames(const Graph& graph, const Op& op) {
  const Value& from = graph[op.operand()];
  const Value& to = graph[op.result()];
  const bool moves = op.kind == Kind::View || (op.moves_bytes() && op.kind <= Kind::Slice) ||
                     op.kind == Kind::Expand;
  return moves && op.inputs.size() == 1 && op.outputs.size() == 1 && from.dtype == to.dtype &&
         from.elements() == to.elements() && from.same_quantization(to) &&
         (op.kind != Kind::Transpose ||
          (op.is_xnnpack() && passes::keeps_memory_order(from.shape, TransposeOp{op}.order())));
}

}  // namespace

Widener::Widener(Builder& builder, const Graph& old, int64_t tokens, bool is_dynamic)
    : b_(builder), old_(old), flow_(old), tokens_(tokens), is_dynamic_(is_dynamic) {}

Ints Widener::with_tokens(Ints shape) const {
  shape.insert(shape.begin(), tokens_);
  return shape;
}

ValueId Widener::wide(ValueId value) {
  if (wides_.contains(value)) return wides_.at(value);
  constexpr std::array kJoins = {Xnn::Concatenate2, Xnn::Concatenate3, Xnn::Concatenate4,
                                 Xnn::Concatenate5};
  require(passes::is_movable_by_node(old_[value]), passes::kNotFloat);
  std::vector<ValueId> parts;
  for (const ValueId one : rows_.at(value))
    parts.push_back(b_.reshape(one, {1, old_[value].elements()}));
  while (parts.size() > 1) {
    std::vector<ValueId> joined;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto count = std::min<ptrdiff_t>(executorch::kMaxConcatInputs, parts.end() - first);
      joined.push_back(count == 1 ? *first
                                  : b_.node(kJoins.at(count - 2), {first, first + count},
                                            {Attr::of_int("axis", 0)}));
      first += count;
    }
    parts = std::move(joined);
  }
  return wides_[value] = parts[0];
}

ValueId Widener::wide(ValueId value, const Ints& shape) {
  require(old_[value].dim_order.empty(), passes::kHasDimOrder);
  const ValueId any = wide(value);
  const auto [entry, is_new] = reshaped_.try_emplace({any, shape});
  return is_new ? entry->second = b_.reshape(any, with_tokens(shape)) : entry->second;
}

ValueId Widener::row(ValueId value, int64_t token) {
  if (!has(value)) return value;
  if (const auto rows = rows_.find(value); rows != rows_.end() && token < std::ssize(rows->second))
    return rows->second[token];
  require(passes::is_movable_by_node(old_[value]), passes::kNotFloat);
  const int64_t size = old_[value].elements();
  const ValueId one =
      b_.node(Xnn::StaticSlice, {wide(value, {size})},
              {Attr::of_ints("offsets", {token, 0}), Attr::of_ints("sizes", {1, size})});
  return b_.reshape(one, old_[value].shape);
}

ValueId Widener::last(ValueId value) {
  if (!has(value)) return value;
  if (lasts_.contains(value)) return lasts_.at(value);
  if (executorch::cannot_leave_delegate(old_[value])) {
    Op quantize = old_.ops[flow_.producer(value)];
    quantize.inputs = {last(quantize.operand())};
    return lasts_[value] = b_.emit(std::move(quantize), {old_[value]});
  }
  if (!is_dynamic_ && passes::is_movable_by_node(old_[value]))
    return lasts_[value] = row(value, tokens_ - 1);
  return lasts_[value] = b_.reshape(b_.last_row(wide(value)), old_[value].shape);
}

void Widener::add_for_last(Op op) {
  for (ValueId& input : op.inputs) input = last(input);
  b_.keep(std::move(op));
}

// `shape` is that of the first result for one token.
ValueId Widener::emit(Op op, const Op& old, const Ints& shape) {
  std::vector<Value> results;
  for (const ValueId output : old.outputs) {
    require(results.empty() || (old.is(Aten::LayerNorm) && flow_.is_unused(output)), kNoWideForm);
    Value& result = results.emplace_back(old_[output]);
    require(result.is_tensor() && result.dim_order.empty(), kNoWideForm);
    result.shape = with_tokens(results.size() == 1 ? shape : result.shape);
    result.dynamic = is_dynamic_;
  }
  return b_.emit(std::move(op), results);
}

// Also for ops that work along their last axis, or along one that they name.
ValueId Widener::elementwise(const Op& op) {
  const size_t rank = std::max<size_t>(old_[op.result()].rank(), 1);
  const Ints kept = kept_axes(old_, op);
  const auto shape_of = [&](ValueId value) {
    return permuted(left_padded(old_[value].shape, rank, 1), kept);
  };
  Op copy = op;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    const ValueId input = op.inputs[slot];
    require(old_[input].is_tensor() && (has(input) || op.kind != Kind::Concat), kNoWideForm);
    if (slot > 0 && LayerOp::matches(op)) {
      require(!has(input), kNoWideForm);
    } else if (has(input)) {
      copy.inputs[slot] = wide(input, shape_of(input));
    } else if (old_[input].rank() > 1) {
      copy.inputs[slot] = b_.reshape(input, shape_of(input));
    }
  }
  for (Attr& attr : copy.attrs) {
    if (attr.name == "axis")
      attr.integer = std::ranges::find(kept, attr.integer) - kept.begin() + 1;
    if (attr.type != Attr::Type::IntList) continue;
    // A kernel's only list is a dim order. In a node's, 0 is no offset, no padding, or the whole
    // axis.
    attr = Attr::of_ints(attr.name, op.is_kernel() ? identity_order(kept.size() + 1)
                                                   : left_padded(permuted(attr.as_ints(), kept),
                                                                 kept.size() + 1, 0));
    if (attr.name == "sizes" && !is_dynamic_) attr.items[0].integer = tokens_;
  }
  return emit(std::move(copy), op, shape_of(op.result()));
}

ValueId Widener::transposed(const Op& op) {
  const Ints& shape = old_[op.operand()].shape;
  Ints long_axes;
  Ints order = {0};
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) long_axes.push_back(axis);
  }
  for (const int64_t axis : TransposeOp{op}.order()) {
    if (shape[axis] > 1)
      order.push_back(std::ranges::find(long_axes, axis) - long_axes.begin() + 1);
  }
  return b_.transpose(wide(op.operand(), permuted(shape, long_axes)), order);
}

// For an op that counts its axes from the end, or takes a batch of images.
ValueId Widener::whole(const Op& op) {
  const bool takes_images =
      op.kind == Kind::Convolution || op.kind == Kind::Pool || op.kind == Kind::Resize;
  const auto shape_of = [&](ValueId value) {
    const Ints& shape = old_[value].shape;
    if (!takes_images)
      return MatMulOp::matches(op) ? left_padded(shape, old_[op.result()].rank(), 1) : shape;
    require(op.is_xnnpack() && shape[0] == 1, kNoWideForm);
    return Ints(shape.begin() + 1, shape.end());
  };
  Op copy = op;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    require(slot == 0 || !has(op.inputs[slot]) || MatMulOp::matches(op), kNoWideForm);
    if (has(op.inputs[slot])) copy.inputs[slot] = wide(op.inputs[slot], shape_of(op.inputs[slot]));
  }
  if (const auto dim = std::ranges::find(copy.attrs, "dim", &Attr::name); dim != copy.attrs.end()) {
    const auto from_end = [&](Attr& axis) {
      axis.integer -= axis.integer >= 0 ? std::ssize(old_[op.operand()].shape) : 0;
    };
    require(dim->type == Attr::Type::Int || !dim->items.empty(), kNoWideForm);
    from_end(*dim);
    std::ranges::for_each(dim->items, from_end);
  }
  return emit(std::move(copy), op, shape_of(op.result()));
}

// One row of a table for each token.
ValueId Widener::looked_up(const Op& op) {
  const auto index = as<IndexKernel>(op);
  require(std::none_of(op.inputs.begin(), op.inputs.end() - 1,
                       [&](ValueId input) { return has(input); }) &&
              old_[op.inputs.back()].elements() == 1 &&
              old_[op.inputs.back()].dtype != DType::Bool &&
              (op.type.starts_with("embedding") ||
               (index && index->axis(old_[index->table()].rank()) == 0)),
          kNoWideForm);
  Op copy = op;
  copy.inputs.back() = wide(op.inputs.back(), {});
  const Ints& table = old_[op.operand()].shape;
  return emit(std::move(copy), op,
              index ? Ints(table.begin() + 1, table.end()) : Ints{old_[op.result()].elements()});
}

void Widener::widen(const Op& op) {
  require(!op.outputs.empty() && !flow_.has_effects(op), kNoWideForm);
  const Value& result = old_[op.result()];
  require(!executorch::cannot_leave_delegate(result) || result.quantization->axis <= 1,
          kNoWideForm);
  const bool is_per_channel = op.is(Aten::QuantizePerChannel, Aten::DequantizePerChannel);
  const auto is_kind = [&](auto... kinds) { return ((op.kind == kinds) || ...); };
  ValueId made = kNoValue;
  if (only_renames(old_, op)) {
    made = wide(op.operand());
  } else if (op.kind == Kind::Gather || op.type.starts_with("embedding")) {
    made = looked_up(op);
  } else if (op.is(Xnn::StaticTranspose)) {
    made = transposed(op);
  } else if (op.is_xnnpack()
                 ? is_kind(Kind::MatMul, Kind::Convolution, Kind::Pool, Kind::Resize, Kind::Reduce)
                 : is_kind(Kind::Softmax, Kind::Reduce) || op.is(Aten::LayerNorm, Aten::Linear)) {
    made = whole(op);
  } else {
    require(op.is_xnnpack() || (op.kind >= Kind::Unary && op.kind <= Kind::Cast && !is_per_channel),
            kNoWideForm);
    made = elementwise(op);
  }
  set(op.result(), made);
}

std::vector<bool> ops_behind(const Graph& graph, const Dataflow& flow,
                             std::vector<ValueId> wanted) {
  std::vector<bool> is_behind(graph.ops.size());
  while (!wanted.empty()) {
    const OpId maker = flow.producer(wanted.back());
    wanted.pop_back();
    if (maker == kNoOp || is_behind[maker]) continue;
    is_behind[maker] = true;
    wanted.insert(wanted.end(), graph.ops[maker].inputs.begin(), graph.ops[maker].inputs.end());
  }
  return is_behind;
}

}  // namespace modelwhy::llm
