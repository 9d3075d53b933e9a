#include "rules/attention.h"

#include <algorithm>
#include <optional>

namespace modelwhy {
namespace {

// How many ops a search may look at between a product and its softmax, or its cache. With a mask,
// a guard and quantization there are about ten.
constexpr size_t kMostAttentionSteps = 48;

bool rearranges_or_masks(const Op& op) {
  return (op.moves_bytes() && op.kind != Kind::Fill) || op.kind == Kind::View ||
         op.kind == Kind::Cast || op.kind == Kind::Unary || op.kind == Kind::Binary ||
         op.kind == Kind::Where;
}

class AttentionFinder {
 public:
  AttentionFinder(const Graph& graph, const Dataflow& flow, const Reach& reach)
      : graph_(graph), flow_(flow), reach_(reach) {}

  std::optional<Attention> fused(const Op& op) const {
    const std::vector<ValueId> given = operands(op);
    if (given.size() < 3) return {};
    const auto named = [&](std::string_view name, size_t slot) {
      return reach_.of(op.input(name) == kNoValue ? given[slot] : op.input(name));
    };
    return plain_or_cross(named("query", 0), named("key", 1) | named("value", 2));
  }

  std::optional<Attention> ending_in(const Op& mixing) const {
    std::vector<ValueId> mixed = operands(mixing);
    if (mixed.size() != 2) return {};
    const auto is_softmax = [](const Op& op) { return op.kind == Kind::Softmax; };
    std::vector<OpId> after = path_to(mixed[0], is_softmax);
    if (after.empty()) {
      std::swap(mixed[0], mixed[1]);
      after = path_to(mixed[0], is_softmax);
    }
    if (after.empty()) return {};
    const Op& softmax = graph_.ops[after.back()];
    if (softmax.inputs.empty()) return {};
    const std::vector<OpId> before = path_to(largest_input(softmax), [](const Op& op) {
      return op.kind == Kind::MatMul || op.kind == Kind::Linear || op.kind == Kind::Reduce;
    });
    if (before.empty()) return {};

    // Additive attention has no keys of its own: a layer scores a sum with the queries.
    std::vector<ValueId> scored = operands(graph_.ops[before.back()]);
    if (scored.empty()) return {};
    const Reach::Set& values = reach_.of(mixed[1]);
    const bool has_keys = scored.size() > 1;
    if (has_keys && reach_.of(scored[0]) == values && reach_.of(scored[1]) != values &&
        graph_[scored[0]].elements() == graph_[mixed[1]].elements())
      std::swap(scored[0], scored[1]);
    Attention attention =
        plain_or_cross(reach_.of(scored[0]), has_keys ? values | reach_.of(scored[1]) : values);
    attention.scores = softmax.outputs.at(0);
    if (!has_keys) return attention;

    attention.ops = {static_cast<OpId>(&mixing - graph_.ops.data())};
    const bool is_cross = attention.form == Attention::Form::Cross;
    if (reads_cache(scored[1], scored[0], is_cross, attention.ops) &&
        reads_cache(mixed[1], scored[0], is_cross, attention.ops))
      attention.form = Attention::Form::Cached;
    attention.ops.insert(attention.ops.end(), before.begin(), before.end());
    attention.ops.insert(attention.ops.end(), after.begin(), after.end());
    return attention;
  }

 private:
  static Attention plain_or_cross(const Reach::Set& queries, const Reach::Set& memory) {
    const bool is_cross = (queries & ~memory).reset(Reach::kState).any();
    return {is_cross ? Attention::Form::Cross : Attention::Form::Plain, queries, memory};
  }

  // The inputs that are matrices and no weights.
  std::vector<ValueId> operands(const Op& op) const {
    std::vector<ValueId> matrices = op.inputs;
    std::erase_if(matrices,
                  [&](ValueId id) { return graph_[id].rank() < 2 || reach_.of(id).none(); });
    return matrices;
  }

  auto bulk_of(ValueId id) const {
    return std::pair(graph_[id].dtype != DType::Bool, graph_[id].elements());
  }

  ValueId largest_input(const Op& op) const {
    return *std::ranges::max_element(op.inputs, {}, [&](ValueId id) { return bulk_of(id); });
  }

  // The ops from `id` back to one that is `wanted`, along the largest inputs; or none.
  std::vector<OpId> path_to(ValueId id, bool (*wanted)(const Op&)) const {
    std::vector<OpId> path;
    std::vector<std::pair<ValueId, size_t>> open = {{id, 0}};  // with the length of its path
    for (size_t step = 0; step < kMostAttentionSteps && !open.empty(); ++step) {
      const auto [value, length] = open.back();
      open.pop_back();
      if (flow_.producer(value) == kNoOp) continue;
      path.resize(length);
      const Op& op = graph_.ops[path.emplace_back(flow_.producer(value))];
      if (wanted(op)) return path;
      if (!rearranges_or_masks(op) || op.inputs.empty()) continue;
      const auto most = bulk_of(largest_input(op));
      for (size_t slot = std::min(op.inputs.size(), kMostAttentionSteps); slot-- > 0;) {
        if (bulk_of(op.inputs[slot]) == most) open.emplace_back(op.inputs[slot], length + 1);
      }
    }
    return {};
  }

  // Whether `id` is a whole cache that takes the rows of the tokens that ask, and not a window that
  // slides or a store of another input's keys. Adds the ops on the way from it to `ops`.
  bool reads_cache(ValueId id, ValueId queries, bool is_cross, std::vector<OpId>& ops) const {
    if (graph_[id].dynamic) return false;  // it is cut to the filled slots
    bool takes_rows = false;
    for (size_t step = 0; step < kMostAttentionSteps && flow_.producer(id) != kNoOp; ++step) {
      const Op& op = graph_.ops[flow_.producer(id)];
      if (!rearranges_or_masks(op) || op.inputs.empty()) break;
      if (op.kind == Kind::Concat && op.inputs.size() > 1) return false;
      ops.push_back(flow_.producer(id));
      id = largest_input(op);
      const auto is_few_rows = [&](ValueId input) {
        return input == id || graph_[input].elements() <= graph_[queries].elements();
      };
      takes_rows |= op.kind == Kind::Scatter && std::ranges::all_of(op.inputs, is_few_rows);
    }
    const Storage storage = graph_[id].storage;
    return storage == Storage::State ? takes_rows || !is_cross
                                     : takes_rows && storage == Storage::Input;
  }

  const Graph& graph_;
  const Dataflow& flow_;
  const Reach& reach_;
};

}  // namespace

std::vector<Attention> find_attentions(const Graph& graph, const Dataflow& flow,
                                       const Reach& reach) {
  const AttentionFinder finder(graph, flow, reach);
  std::vector<Attention> attentions;
  for (const Op& op : graph.ops) {
    std::optional<Attention> found;
    if (is_fused_attention(op)) found = finder.fused(op);
    if (op.kind == Kind::MatMul || op.kind == Kind::Linear) found = finder.ending_in(op);
    if (found) attentions.push_back(std::move(*found));
  }
  return attentions;
}

}  // namespace modelwhy
