#include "llm/filled_cache.h"

#include <algorithm>
#include <limits>

#include "ir/ops/kernels.h"

namespace modelwhy::llm {
namespace {

// XNNPACK plans a call's memory anew whenever a tensor outgrows it, so the length goes in steps.
constexpr int64_t kSlotsOfAStep = 16;

// Of a column of floats of any length. No node takes a maximum along an axis that varies, so this
// counts the slots that any of them sees.
ValueId largest_of(Builder& b, ValueId positions, int64_t slots) {
  const int64_t most = b[positions].elements();
  const ValueId seen =
      b.clamp(b.node(Xnn::Subtract, {positions, b.ramp(DType::F32, {slots})}), 0, 1);
  const ValueId shares = b.node(Xnn::GlobalAvgPooling2d, {b.reshape(seen, {1, most, 1, slots}, 1)});
  const ValueId by_any =
      b.clamp(b.node(Xnn::Multiply, {shares, b.scalar(2 * static_cast<double>(most))}), 0, 1);
  const ValueId ones = b.constant(DType::F32, {1, slots}, std::vector<double>(slots, 1));
  return b.number_in(b.node(Xnn::FullyConnected, {by_any, ones}));
}

}  // namespace

Attender::Attender(Builder& builder, int64_t slots, ValueId last) : b_(builder), slots_(slots) {
  const ValueId steps =
      b_.arithmetic("floordiv", b_.arithmetic("sym_max", last, literal(0)), literal(kSlotsOfAStep));
  const ValueId end =
      b_.arithmetic("mul", b_.arithmetic("add", steps, literal(1)), literal(kSlotsOfAStep));
  filled_ = b_.arithmetic("sym_min", end, literal(slots));
}

ValueId Attender::mask_for(ValueId positions) {
  const auto [mask, is_new] = masks_.try_emplace(positions);
  if (!is_new) return mask->second;
  const ValueId slots =
      b_.reshape(b_.first_rows(b_.ramp(DType::F32, {1, slots_, 1}), filled_), {slots_});
  const ValueId hidden = b_.clamp(b_.node(Xnn::Subtract, {slots, positions}), 0, 1);
  return mask->second =
             b_.node(Xnn::Multiply, {hidden, b_.scalar(std::numeric_limits<float>::lowest())});
}

ValueId Attender::filled_part(const HeadedCache& cache) {
  const Ints& shape = cache.shape;
  const auto axis = cache.order[1];
  const Ints matrices = {element_count({shape.begin(), shape.begin() + axis}), shape[axis],
                         element_count({shape.begin() + axis + 1, shape.end()})};
  const ValueId part = b_.first_rows(b_.reshape(cache.value, matrices), filled_);
  return b_.transpose(b_.reshape(part, shape, axis), cache.order);
}

ValueId Attender::attend(const CachedAttention& attention, ValueId queries, ValueId positions) {
  const auto scaled = [&](ValueId x, double factor) {
    return factor == 1 ? x : b_.node(Xnn::Multiply, {x, b_.scalar(factor)});
  };
  const ValueId mask = mask_for(positions);
  const ValueId keys = filled_part(attention.keys);
  const ValueId values = filled_part(attention.values);
  ValueId scores = b_.node(Xnn::BatchMatrixMultiply, {scaled(queries, attention.keys.factor), keys},
                           {Attr::of_int("flags", executorch::kTransposedWeightFlag)});
  for (Op step : attention.steps) {
    step.inputs[0] = scores;
    if (step.inputs.size() > 1) step.inputs[1] = b_.reshape(step.inputs[1], {});
    scores = b_.emit(std::move(step), {b_[scores]});
  }
  const ValueId shares = b_.node(Xnn::Softmax, {b_.node(Xnn::Add, {scores, mask})});
  Value result = b_[queries];
  result.shape[2] = b_[values].shape[2];
  return scaled(b_.emit(executorch::xnn_op(Xnn::BatchMatrixMultiply, {shares, values}), {result}),
                attention.values.factor);
}

void Attender::attend_for_one(const CachedAttention& attention, ValueId queries, ValueId position,
                              ValueId result) {
  const int64_t channels = b_[queries].shape.back();
  const Ints by_head = {attention.heads, b_[queries].elements() / attention.heads / channels,
                        channels};
  b_.give_to(attend(attention, b_.reshape(queries, by_head), position), result);
}

Op in_place_if_allowed(Op write, const Builder& builder) {
  constexpr const char* kInPlace = "aten::index_put_";
  if (!write.is(Aten::IndexPut) || !builder.may_call(kInPlace) || write.inputs.size() != 3 ||
      builder[write.result()].memory.overwrites == kNoValue || write.integer("accumulate") != 0)
    return write;
  const std::vector<Attr>& indices = write.attr("indices").items;
  const Value& index = builder[write.inputs[1]];
  Ints rows = builder[write.operand()].shape;
  rows[std::ranges::find(indices, Attr::Type::Input, &Attr::type) - indices.begin()] =
      index.elements();
  if (index.rank() != 1 || index.dtype != DType::I64 || builder[write.inputs[2]].shape != rows)
    return write;
  Op faster = executorch::kernel_op(kInPlace);
  faster.inputs = write.inputs;
  faster.outputs = write.outputs;
  faster.attrs = {write.attrs.begin(), write.attrs.end() - 1};  // it has no `out`
  return faster;
}

void read_filled_slots(Graph& graph, const std::map<ValueId, CachedAttention>& attentions,
                       const passes::Options& options) {
  Builder b(graph, options);
  std::optional<Attender> attender;
  ValueId positions = kNoValue;
  std::map<int64_t, ValueId> row_positions;  // by the rows that a head has for each token
  for (const Op& op : graph.ops) {
    const auto found = op.outputs.empty() ? attentions.end() : attentions.find(op.result());
    if (found == attentions.end()) {
      b.keep(in_place_if_allowed(op, b));
      continue;
    }
    const CachedAttention& attention = found->second;
    const ValueId indices = op.inputs.at(3);
    const int64_t tokens = b[indices].elements();
    if (!attender) {
      positions = b.as_floats(indices, attention.slots);
      attender.emplace(
          b, attention.slots,
          tokens == 1 ? b.number_in(indices) : largest_of(b, positions, attention.slots));
    }
    if (tokens == 1 && !b[op.operand()].dynamic) {
      attender->attend_for_one(attention, op.operand(), positions, op.result());
      continue;
    }
    const int64_t channels = b[op.operand()].shape.back();
    const int64_t group = b[op.operand()].elements() / attention.heads / channels / tokens;
    const auto [rows, is_new] = row_positions.try_emplace(group, positions);
    if (is_new && group > 1) {
      const ValueId ones = b.constant(DType::F32, {group, 1, 1}, std::vector<double>(group, 1));
      rows->second = b.reshape(b.node(Xnn::Multiply, {positions, ones}), {group * tokens, 1});
    }
    const ValueId queries = b.reshape(op.operand(), {attention.heads, group * tokens, channels}, 1);
    const Ints shape = b[op.result()].shape;
    b.give_to(
        b.reshape(attender->attend(attention, queries, rows->second), shape, shape.size() - 2),
        op.result());
  }
  b.finish();
}

}  // namespace modelwhy::llm
