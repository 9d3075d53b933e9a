#include "llm/cached_attention.h"

#include <algorithm>
#include <ranges>

#include "ir/ops/views.h"
#include "rewrite/dead_code.h"
#include "rewrite/facts/match.h"

namespace modelwhy::llm {
namespace {

Ints without_ones(Ints shape) {
  std::erase(shape, 1);
  return shape;
}

class AttentionFinder {
 public:
  AttentionFinder(const Graph& graph, const analysis::Decoder& decoder)
      : graph_(graph), flow_(graph), decoder_(decoder) {
    for (const analysis::CacheWrite& write : analysis::cache_writes(graph, flow_)) {
      const Op& op = graph.ops[write.op];
      if (op.is(Aten::IndexPut, Aten::IndexPutInPlace) && op.integer("accumulate") == 0 &&
          graph[op.result()].dtype == DType::F32)
        writes_[op.result()] = write;
    }
  }

  std::optional<CachedAttention> around(const Op& softmax) const {
    if (!softmax.is(Xnn::Softmax) || graph_[softmax.result()].dtype != DType::F32) return {};
    CachedAttention found;
    const Op* first = product_before(softmax, found);
    const Op* second = first != nullptr ? product_after(softmax, found) : nullptr;
    if (second == nullptr) return {};
    const auto keys = cache_behind(MatMulOp{*first}.rhs(), !MatMulOp{*first}.is_rhs_transposed());
    const auto values =
        cache_behind(MatMulOp{*second}.rhs(), MatMulOp{*second}.is_rhs_transposed());
    if (!keys || !values) return {};
    const Ints shape = permuted(keys->shape, keys->order);
    const Ints other = permuted(values->shape, values->order);
    const Value& scores = graph_[softmax.result()];
    const Value& mask = graph_[found.mask];
    const bool has_rows_by_token =
        decoder_.most_tokens == 1 ||
        (scores.rank() > 1 && scores.shape[scores.rank() - 2] == decoder_.most_tokens);
    if (shape[0] != other[0] || shape[1] != other[1] || scores.shape.back() != shape[1] ||
        mask.elements() != decoder_.most_tokens * shape[1] || mask.shape.back() != shape[1] ||
        scores.elements() != graph_[first->result()].elements() || !has_rows_by_token ||
        !pairs_heads(*first, shape[0]) || !pairs_heads(*second, shape[0]))
      return {};
    found.queries = first->operand();
    found.keys = *keys;
    found.values = *values;
    found.heads = shape[0];
    found.slots = shape[1];
    found.last = flow_.producer(second->result());
    return found;
  }

 private:
  const Op* maker_of(ValueId value) const {
    return flow_.producer(value) == kNoOp ? nullptr : &graph_.ops[flow_.producer(value)];
  }

  const Op* only_reader(ValueId value) const {
    return flow_.has_one_use(value) ? &graph_.ops[flow_.consumers(value)[0]] : nullptr;
  }

  bool follows_position(ValueId value) const {
    return analysis::inputs_behind(graph_, flow_, value) == std::set{decoder_.position};
  }

  bool is_scalar(ValueId value) const {
    return graph_[value].is_constant() && graph_[value].elements() == 1;
  }

  // Whether the rows of the first operand are those of one head after the other.
  bool pairs_heads(const Op& product, int64_t heads) const {
    const Ints& of_cache = graph_[MatMulOp{product}.rhs()].shape;
    const Ints& of_result = graph_[product.result()].shape;
    const Ints cache = left_padded(of_cache, of_result.size(), 1);
    const auto axis =
        std::find_if(cache.begin(), cache.end() - 2, [](int64_t size) { return size > 1; }) -
        cache.begin();
    return graph_[product.operand()].elements() / graph_[product.operand()].shape.back() ==
               element_count(of_result) / of_result.back() &&
           (heads == 1 || element_count({of_result.begin(), of_result.begin() + axis}) == 1);
  }

  const Op* product_before(const Op& softmax, CachedAttention& found) const {
    for (const Op* op = maker_of(softmax.operand());
         op != nullptr && flow_.has_one_use(op->result());) {
      if (MatMulOp::matches(*op)) return found.mask == kNoValue ? nullptr : op;
      const auto binary = op->is_xnnpack() && !clamp_of(*op) ? as<BinaryOp>(op) : std::nullopt;
      ValueId next = op->inputs.empty() ? kNoValue : op->operand();
      if (binary && op->is(Xnn::Add) && found.mask == kNoValue) {
        const bool is_first = follows_position(binary->lhs());
        found.mask = is_first ? binary->lhs() : binary->rhs();
        next = is_first ? binary->rhs() : binary->lhs();
        if (!follows_position(found.mask)) return nullptr;
      } else if (found.mask != kNoValue &&
                 (op->is(Xnn::Tanh) || (binary && is_scalar(binary->rhs())))) {
        found.steps.insert(found.steps.begin(), *op);
      } else if (!passes::is_reshaping(*op)) {
        return nullptr;
      }
      op = maker_of(next);
    }
    return nullptr;
  }

  // Through reshapes and guards. Returns the first other op, and sets `value` to what that reads.
  const Op* past_guards(ValueId& value, CachedAttention& found) const {
    for (const Op* op = only_reader(value); op != nullptr; op = only_reader(value = op->result())) {
      const bool is_guard = op->is(Xnn::Multiply) && !clamp_of(*op) && op->operand() == value &&
                            graph_[value].shape == graph_[op->result()].shape &&
                            !flow_.is_returned(op->result()) &&
                            follows_position(BinaryOp{*op}.rhs());
      if (is_guard) found.guards.push_back(flow_.producer(op->result()));
      if (!is_guard && !passes::is_reshaping(*op)) return op;
    }
    return nullptr;
  }

  const Op* product_after(const Op& softmax, CachedAttention& found) const {
    ValueId value = softmax.result();
    const Op* product = past_guards(value, found);
    if (!as<MatMulOp>(product) || product->operand() != value) return nullptr;
    past_guards(value = product->result(), found);
    return product;
  }

  // `ends_in_slots` says which of the operand's last two axes they are.
  std::optional<HeadedCache> cache_behind(ValueId operand, bool ends_in_slots) const {
    std::vector<const Op*> path;
    HeadedCache cache{.value = operand};
    for (; !writes_.contains(cache.value); cache.value = path.back()->operand()) {
      const Op* op = path.emplace_back(maker_of(cache.value));
      if (op == nullptr || op->inputs.empty()) return {};
      if (op->is(Xnn::Multiply) && !clamp_of(*op) && is_scalar(BinaryOp{*op}.rhs())) {
        const Value& factor = graph_[BinaryOp{*op}.rhs()];
        cache.factor *= element_at(factor.dtype, factor.data, 0);
      } else if (!op->is(Xnn::StaticTranspose) &&
                 !(passes::is_reshaping(*op) && without_ones(graph_[op->operand()].shape) ==
                                                    without_ones(graph_[op->result()].shape))) {
        return {};
      }
    }
    const analysis::CacheWrite& write = writes_.at(cache.value);
    const Ints& whole = graph_[cache.value].shape;
    const Ints& last = graph_[operand].shape;
    cache.shape = without_ones(whole);
    if (cache.shape.size() < 2 || cache.shape.size() > 3 || last[last.size() - 1] == 1 ||
        last[last.size() - 2] == 1)
      return {};
    const auto slot_axis =
        3 -
        std::ssize(without_ones({whole.begin() + static_cast<ptrdiff_t>(write.axis), whole.end()}));
    cache.shape = left_padded(cache.shape, 3, 1);
    cache.order = order_after(path);
    if (ends_in_slots) std::swap(cache.order[1], cache.order[2]);
    cache.positions = write.position;
    return cache.order[1] == slot_axis && whole[write.axis] > 1 ? std::optional(cache)
                                                                : std::nullopt;
  }

  // Of the three axes, after the transposes of a path that is listed from its end.
  Ints order_after(const std::vector<const Op*>& path) const {
    Ints order = identity_order(3);
    for (const Op* op : std::views::reverse(path)) {
      if (!op->is(Xnn::StaticTranspose)) continue;
      const Ints& shape = graph_[op->operand()].shape;
      Ints names(shape.size(), -1);
      for (size_t axis = shape.size(), next = 3; axis-- > 0;) {
        if (shape[axis] > 1) names[axis] = order[--next];
      }
      names = permuted(names, TransposeOp{*op}.order());
      std::erase(names, -1);
      order = left_padded(names, 3, 0);
    }
    return order;
  }

  const Graph& graph_;
  const Dataflow flow_;
  const analysis::Decoder& decoder_;
  std::map<ValueId, analysis::CacheWrite> writes_;  // by result
};

}  // namespace

std::vector<CachedAttention> find_cached_attentions(const Graph& graph,
                                                    const analysis::Decoder& decoder) {
  const AttentionFinder finder(graph, decoder);
  std::vector<CachedAttention> attentions;
  for (const Op& op : graph.ops) {
    if (auto found = finder.around(op)) attentions.push_back(std::move(*found));
  }
  return attentions;
}

std::map<ValueId, CachedAttention> raise(Graph& graph, std::vector<CachedAttention> attentions) {
  std::map<ValueId, ValueId> unguarded;
  std::map<ValueId, CachedAttention> raised;
  for (CachedAttention& attention : attentions) {
    for (const OpId guard : attention.guards)
      unguarded[graph.ops[guard].result()] = graph.ops[guard].operand();
    Op& op = graph.ops[attention.last];
    op = {.type = "attention",
          .name = "attention",
          .inputs = {attention.queries, attention.keys.value, attention.values.value,
                     attention.keys.positions},
          .outputs = op.outputs,
          .origin = op.origin};
    for (const Op& step : attention.steps)
      op.inputs.insert(op.inputs.end(), step.inputs.begin() + 1, step.inputs.end());
    raised[op.result()] = std::move(attention);
  }
  std::erase_if(graph.ops, [&](const Op& op) {
    return !op.outputs.empty() && unguarded.contains(op.result());
  });
  passes::substitute(graph, unguarded);
  passes::remove_dead_code(graph);
  return raised;
}

}  // namespace modelwhy::llm
