// Tokens meet only in the caches. So all of them write their keys and values first, and the mask
// then hides from each what the later ones wrote. What no cache needs is done for the last token
// alone.

#include "llm/prefill.h"

#include <algorithm>

#include "ir/ops/kernels.h"
#include "llm/filled_cache.h"
#include "llm/widener.h"

namespace modelwhy::llm {
namespace {

using passes::require;

class DecoderWidener {
 public:
  DecoderWidener(const Graph& old, const analysis::Decoder& decoder,
                 const std::map<ValueId, CachedAttention>& attentions, int64_t tokens,
                 const passes::Options& options)
      : old_(old),
        flow_(old),
        decoder_(decoder),
        attentions_(attentions),
        tokens_(tokens),
        graph_(old),
        b_(graph_, options),
        widener_(b_, old, tokens, true) {
    for (const analysis::CacheWrite& write : analysis::cache_writes(old, flow_))
      writes_[write.op] = write;
  }

  Graph run() && {
    require_plain_states();
    start();
    std::vector<ValueId> written;
    for (const Op& op : old_.ops) {
      if (is_fused(op)) written.push_back(op.operand());
      if (writes_.contains(id_of(op)) && !is_fused(op)) written.push_back(op.input("values"));
    }
    const std::vector<bool> is_for_all = ops_behind(old_, flow_, written);
    for (const Op& op : old_.ops) {
      const bool follows_tokens =
          std::ranges::any_of(op.inputs, [&](ValueId input) { return widener_.has(input); });
      if (is_fused(op)) {
        add_fused(op);
      } else if (writes_.contains(id_of(op))) {
        add_write(op, writes_.at(id_of(op)).axis);
      } else if (!op.outputs.empty() && attentions_.contains(op.result())) {
        add_attention(op, is_for_all[id_of(op)]);
      } else if (follows_tokens && is_for_all[id_of(op)] && op.kind != Kind::Scalar) {
        widener_.widen(op);
      } else {
        widener_.add_for_last(op);
      }
    }
    graph_.inputs[decoder_.tokens] = input_;
    for (ValueId& output : graph_.outputs) output = widener_.last(output);
    b_.finish();
    return std::move(graph_);
  }

 private:
  OpId id_of(const Op& op) const { return static_cast<OpId>(&op - old_.ops.data()); }
  static bool is_fused(const Op& op) { return executorch::is_bundled_llm_op(op.name); }

  // A state is a cache that only attention reads, or a counter that nothing does.
  void require_plain_states() const {
    for (const Op& op : old_.ops) {
      require(!op.is_control_flow(), "it has branches or loops");
      const bool writes_in_place =
          writes_.contains(id_of(op)) && op.kind == Kind::Scatter && flow_.has_effects(op);
      const bool attends = !op.outputs.empty() && attentions_.contains(op.result());
      require(op.pure || is_fused(op), "it calls an op that is not known");
      for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
        const bool is_target = slot == 0 && (writes_in_place || op.is(Aten::CopyInPlace));
        require(old_[flow_.root(op.inputs[slot])].storage != Storage::State || is_target ||
                    attends || is_fused(op),
                "it keeps a state that is no cache of causal attention");
      }
    }
  }

  void start() {
    const ValueId position = old_.inputs[decoder_.position];
    Value tokens = old_[old_.inputs[decoder_.tokens]];
    tokens.shape.back() = tokens_;
    tokens.dynamic = true;
    input_ = graph_.add(tokens);
    widener_.set(old_.inputs[decoder_.tokens], b_.reshape(input_, {tokens_}));
    const ValueId count = b_.size_of(input_, tokens.rank() - 1);
    first_ = b_.number_in(position);
    positions_ = b_.kernel("aten::add.out",
                           {b_.counted(count, tokens_), b_.reshape(position, {1}), literal(1)},
                           {.dtype = DType::I64, .shape = {tokens_}, .dynamic = true});
    require(old_[position].dtype == DType::I64 && old_[position].elements() == 1,
            "its position is not one int64");
    widener_.set(position, positions_);
    if (attentions_.empty()) return;
    columns_[1] = b_.as_floats(positions_, decoder_.context);
    attender_.emplace(b_, decoder_.context,
                      b_.arithmetic("add", first_, b_.arithmetic("add", count, literal(-1))));
  }

  void add_write(const Op& op, size_t axis) {
    Ints shape = old_[op.result()].shape;
    const int64_t outer =
        element_count({shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis)});
    const int64_t inner = element_count(shape) / outer / std::exchange(shape[axis], tokens_);
    const ValueId values = op.input("values");
    const bool is_attended = std::ranges::any_of(flow_.consumers(op.result()), [&](OpId reader) {
      return attentions_.contains(old_.ops[reader].result());
    });
    require(is_attended && widener_.has(values) && old_[values].elements() == outer * inner,
            "it keeps a state that is no cache of causal attention");
    const ValueId rows = outer == 1
                             ? widener_.wide(values, {inner})
                             : b_.transpose(widener_.wide(values, {outer, inner}), {1, 0, 2});
    Op write = op;
    write.inputs = {op.operand(), positions_, b_.reshape(rows, shape, axis)};
    b_.keep(in_place_if_allowed(std::move(write), b_));
  }

  // Each token's position, as often as a head has rows for it.
  ValueId column_for(int64_t group) {
    const auto [column, is_new] = columns_.try_emplace(group);
    if (!is_new) return column->second;
    const ValueId ones = b_.constant(DType::F32, {group}, std::vector<double>(group, 1));
    return column->second =
               b_.reshape(b_.node(Xnn::Multiply, {columns_.at(1), ones}), {tokens_ * group, 1});
  }

  void add_attention(const Op& op, bool is_for_all) {
    const CachedAttention& attention = attentions_.at(op.result());
    if (!is_for_all) {
      const ValueId position =
          b_.as_floats(widener_.last(old_.inputs[decoder_.position]), decoder_.context);
      return attender_.value().attend_for_one(attention, widener_.last(op.operand()), position,
                                              op.result());
    }
    require(widener_.has(op.operand()), "its queries do not follow the tokens");
    const int64_t heads = attention.heads;
    const int64_t channels = old_[op.operand()].shape.back();
    const int64_t group = old_[op.operand()].elements() / heads / channels;
    const ValueId by_head =
        b_.transpose(widener_.wide(op.operand(), {heads, group * channels}), {1, 0, 2});
    const ValueId result = attender_.value().attend(
        attention, b_.reshape(by_head, {heads, tokens_ * group, channels}, 1), column_for(group));
    const Ints rows = {heads, tokens_, old_[op.result()].elements() / heads};
    widener_.set(op.result(), b_.transpose(b_.reshape(result, rows, 1), {1, 0, 2}));
  }

  // ExecuTorch's own ops take [1, tokens, heads, channels], and the first position.
  void add_fused(const Op& op) {
    const bool attends = !writes_.contains(id_of(op));
    const Ints& one = old_[op.operand()].shape;
    require(widener_.has(op.operand()) && one.size() == 4 && one[0] * one[1] == 1 &&
                analysis::is_the_input(old_, flow_, op.inputs.back(), decoder_.position) &&
                (!attends || (op.inputs.size() == 4 && op.attrs.at(6).integer != 0)),
            "its fused attention has a mask of its own");
    Op wide = op;
    const Ints shape = {1, tokens_, one[2], one[3]};
    wide.inputs.front() = b_.reshape(widener_.wide(op.operand(), {one[2], one[3]}), shape, 1);
    wide.inputs.back() = first_;
    if (!attends) return b_.keep(std::move(wide));
    const ValueId result = b_.emit(
        std::move(wide), {{.dtype = old_[op.result()].dtype, .shape = shape, .dynamic = true}});
    widener_.set(op.result(), b_.reshape(result, {tokens_, one[2], one[3]}));
  }

  const Graph& old_;
  const Dataflow flow_;
  const analysis::Decoder& decoder_;
  const std::map<ValueId, CachedAttention>& attentions_;
  std::map<OpId, analysis::CacheWrite> writes_;
  int64_t tokens_;
  Graph graph_;
  Builder b_;
  Widener widener_;
  std::optional<Attender> attender_;
  ValueId input_ = kNoValue;
  ValueId first_ = kNoValue;  // position, as a number
  ValueId positions_ = kNoValue;
  std::map<int64_t, ValueId> columns_;
};

}  // namespace

Graph widened(const Graph& old, const analysis::Decoder& decoder,
              const std::map<ValueId, CachedAttention>& attentions, int64_t tokens,
              const passes::Options& options) {
  return DecoderWidener(old, decoder, attentions, tokens, options).run();
}

}  // namespace modelwhy::llm
