// A model's source may make all its branches before it uses any. Then they are all in memory at
// once. Here each op runs when its result is needed, or at once if it frees as much as it makes.

#include <algorithm>
#include <ranges>

#include "passes/pass.h"
#include "size/liveness.h"

namespace modelwhy::passes {
namespace {

// With less, the order that the author chose stays.
constexpr int64_t kLeastBytesSaved = 256 << 10;
constexpr int64_t kLeastShareSaved = 10;  // one part in so many

class Sequencer {
 public:
  Sequencer(const Graph& graph, const Dataflow& flow)
      : graph_(graph), flow_(flow), is_done_(graph.ops.size()), needs_(graph.ops.size()) {
    for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
      int64_t held = 0;
      for (const OpId source : sources_of(id)) {
        needs_[id] = std::max(needs_[id], held + needs_[source]);
        held += bytes_made_by(source);
      }
      needs_[id] = std::max(needs_[id], held + bytes_made_by(id));
    }
  }

  std::vector<OpId> order() && {
    for (OpId id = 0; id < std::ssize(graph_.ops); ++id) {
      if (!flow_.is_movable(graph_.ops[id])) demand(id);
    }
    for (const ValueId output : graph_.outputs) demand(flow_.producer(output));
    for (OpId id = 0; id < std::ssize(graph_.ops); ++id) demand(id);
    return std::move(order_);
  }

 private:
  int64_t bytes_made_by(OpId id) const {
    int64_t bytes = 0;
    for (const ValueId output : graph_.ops[id].outputs) bytes += graph_[output].bytes();
    return bytes;
  }

  // As Sethi and Ullman order them: first the one that needs the most beyond its result.
  std::vector<OpId> sources_of(OpId id) const {
    std::vector<OpId> sources;
    for (const ValueId input : graph_.ops[id].inputs) {
      const OpId source = flow_.producer(input);
      if (source != kNoOp && std::ranges::count(sources, source) == 0) sources.push_back(source);
    }
    std::ranges::stable_sort(sources, std::greater(),
                             [&](OpId source) { return needs_[source] - bytes_made_by(source); });
    return sources;
  }

  bool is_worth_doing_now(OpId id) const {
    const Op& op = graph_.ops[id];
    if (is_done_[id] || !flow_.is_movable(op)) return false;
    const auto is_past = [&](OpId other) {
      return other == kNoOp || other == id || is_done_[other];
    };
    int64_t freed = 0;
    for (const ValueId input : op.inputs) {
      if (!is_past(flow_.producer(input))) return false;
      if (flow_.producer(input) != kNoOp && std::ranges::all_of(flow_.consumers(input), is_past))
        freed += graph_[input].bytes();
    }
    return freed >= bytes_made_by(id);
  }

  void run(OpId first) {
    for (std::vector open = {first}; !open.empty();) {
      const OpId id = open.back();
      open.pop_back();
      if (id != first && !is_worth_doing_now(id)) continue;
      is_done_[id] = true;
      order_.push_back(id);
      for (const auto* side : {&graph_.ops[id].inputs, &graph_.ops[id].outputs}) {
        for (const ValueId value : *side) {
          if (flow_.producer(value) == kNoOp) continue;
          std::ranges::copy_if(flow_.consumers(value), std::back_inserter(open),
                               [&](OpId reader) { return !is_done_[reader]; });
        }
      }
    }
  }

  // Without recursion, since the chain may be the whole model.
  void demand(OpId wanted) {
    for (std::vector open = {wanted}; !open.empty();) {
      const OpId id = open.back();
      if (id == kNoOp || is_done_[id]) {
        open.pop_back();
        continue;
      }
      const std::vector<OpId> sources = sources_of(id);
      const auto missing =
          std::ranges::find_if(sources, [&](OpId source) { return !is_done_[source]; });
      if (missing == sources.end()) {
        run(id);
      } else {
        open.push_back(*missing);
      }
    }
  }

  const Graph& graph_;
  const Dataflow& flow_;
  std::vector<bool> is_done_;
  Ints needs_;  // by op, the most bytes alive while it and all before it are made, were they a tree
  std::vector<OpId> order_;
};

void reorder(std::vector<Op>& ops, const std::vector<OpId>& order) {
  std::vector<Op> moved;
  moved.reserve(ops.size());
  for (const OpId id : order) moved.push_back(std::move(ops[id]));
  ops = std::move(moved);
}

size_t order_for_memory(Graph& graph, const Options& /*options*/, Ledger& /*ledger*/) {
  if (std::ranges::any_of(graph.ops, &Op::is_control_flow)) return 0;
  const int64_t before = size::liveness_of_program(graph).peak_bytes();
  if (before < kLeastBytesSaved) return 0;
  const Dataflow flow(graph);
  const std::vector<OpId> order = Sequencer(graph, flow).order();
  reorder(graph.ops, order);
  const int64_t saved = before - size::liveness_of_program(graph).peak_bytes();
  std::vector<OpId> places(order.size());
  size_t moved = 0;
  for (OpId at = 0; at < std::ssize(order); ++at) {
    places[order[at]] = at;
    moved += at > 0 && order[at] < order[at - 1] ? 1 : 0;
  }
  if (saved >= std::max(kLeastBytesSaved, before / kLeastShareSaved)) return moved;
  reorder(graph.ops, places);
  return 0;
}

}  // namespace

const Pass kOrder = {.info = {.name = "order",
                              .description = "runs of ops moved so that fewer tensors are alive",
                              .phase = Phase::Simplify,
                              .exactness = Exactness::Exact},
                     .body = order_for_memory};

}  // namespace modelwhy::passes
