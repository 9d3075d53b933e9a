// Each op gets a phase: even phases run kernels and odd ones XNNPACK. Giving every op the earliest
// phase that its predecessors allow makes the fewest phases. Within a phase, program order is kept.

#include "formats/executorch/schedule.h"

#include <algorithm>
#include <map>
#include <utility>

#include "formats/executorch/call_cuts.h"
#include "formats/executorch/views.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

// The runtime allows 4,096 arguments a call. Half is kept for the values that a cut exposes.
constexpr size_t kArgumentBudget = 2048;

// XNNPACK packs a weight anew for each node that uses it, so an unrolled recurrence streams a fresh
// copy from memory on every step. With a call for each step, equal steps become one delegate that
// is called many times, and its one copy stays in the cache. Reading this many bytes takes about as
// long as a call does.
constexpr int64_t kLeastRecurrentBytes = 64 << 10;
constexpr size_t kLeastSteps = 4;

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Dataflow& flow)
      : graph_(graph), flow_(flow), nodes_(graph.ops.size()) {}

  std::vector<Stage> run() {
    for (OpId id = 0; id < std::ssize(nodes_); ++id) place_early(id);
    for (OpId id = static_cast<OpId>(nodes_.size()) - 1; id >= 0; --id) sink_if_it_grows(id);
    return cut_for_loading(graph_, flow_, stages(),
                           [&](const Op& op) { return op.is_repeated || is_recurrent_step(op); });
  }

 private:
  enum class Side { Kernel, Xnnpack, Floating, Inlined };
  struct Node {
    Side side = Side::Kernel;
    int phase = 0;
    std::vector<OpId> successors;
  };
  struct Accesses {
    OpId writer = kNoOp;
    std::vector<OpId> readers;  // since that write
  };

  Side side_of(const Op& op) const {
    if (is_floating_view(graph_, flow_, op)) return Side::Floating;
    if (!op.is_xnnpack()) return Side::Kernel;
    return cannot_leave_delegate(graph_[op.outputs[0]]) ? Side::Inlined : Side::Xnnpack;
  }

  // XNNPACK orders its nodes by data flow alone, so any other order needs `separate` calls.
  void order(OpId first, OpId second, bool separate) {
    if (first == kNoOp || first == second) return;
    nodes_[first].successors.push_back(second);
    const int gap = separate && nodes_[first].side == Side::Xnnpack ? 1 : 0;
    nodes_[second].phase = std::max(nodes_[second].phase, nodes_[first].phase + gap);
  }

  bool is_recurrent_step(const Op& op) const {
    return op.is_xnnpack() && op.kind == Kind::Linear && is_packed_at_load(graph_, op, 1) &&
           graph_[op.inputs[1]].bytes() >= kLeastRecurrentBytes &&
           flow_.consumers(op.inputs[1]).size() >= kLeastSteps;
  }

  void place_early(OpId id) {
    const Op& op = graph_.ops[id];
    Node& node = nodes_[id];
    node.side = side_of(op);
    if (node.side == Side::Inlined) return;
    if (std::exchange(stretch_, op.stretch) != op.stretch) first_phase_ = last_phase_ + 1;
    if (node.side != Side::Floating) node.phase = first_phase_;
    for (const ValueId input : scheduled_inputs(graph_, flow_, op)) {
      order(flow_.producer(input), id, false);
      if (flow_.is_stable(input) || node.side == Side::Floating) continue;
      Accesses& memory = accesses_[flow_.root(input)];
      order(memory.writer, id, true);
      memory.readers.push_back(id);
    }
    for (const ValueId root : flow_.mutated_by(op)) {
      Accesses& memory = accesses_[root];
      order(flow_.producer(root), id, true);
      order(memory.writer, id, true);
      for (const OpId reader : memory.readers) order(reader, id, true);
      memory = {.writer = id};
    }
    if (!op.pure) order(std::exchange(last_impure_, id), id, true);
    if (is_recurrent_step(op))
      order(std::exchange(last_steps_.try_emplace(op.inputs[1], kNoOp).first->second, id), id,
            true);
    order(last_barrier_, id, true);
    if (op.is_control_flow()) {
      for (OpId earlier = last_barrier_ + 1; earlier < id; ++earlier) order(earlier, id, true);
      last_barrier_ = id;
    }
    if (node.side != Side::Floating && (node.phase % 2 == 1) != (node.side == Side::Xnnpack))
      ++node.phase;
    last_phases_[stretch_] = last_phase_ = std::max(last_phase_, node.phase);
  }

  int earliest_need(OpId id) const {
    int phase = INT32_MAX;
    for (const OpId next : nodes_[id].successors) {
      phase = std::min(
          phase, nodes_[next].side == Side::Floating ? earliest_need(next) : nodes_[next].phase);
    }
    return phase;
  }

  // An op that makes more bytes than it frees runs as late as it can. Otherwise every layer's mask
  // or expanded cache would be made at the start and held.
  void sink_if_it_grows(OpId id) {
    const Op& op = graph_.ops[id];
    Node& node = nodes_[id];
    if (node.side == Side::Floating || node.side == Side::Inlined || flow_.has_effects(op)) return;
    int64_t growth = 0;
    for (const ValueId output : op.outputs) growth += graph_[output].bytes();
    for (const ValueId input : op.inputs) {
      // XNNPACK's inputs count even when shared: sinking would force them out of their call.
      const bool counts = flow_.has_one_use(input) || node.side == Side::Xnnpack;
      if (counts && graph_[flow_.root(input)].storage == Storage::Computed)
        growth -= graph_[input].bytes();
    }
    int latest = earliest_need(id);
    // A join of several steps' results would make the step that it ran in unlike the others.
    const bool joins_steps = op.kind == Kind::Concat && !last_steps_.empty();
    if ((growth <= 0 && !joins_steps) || latest == INT32_MAX) return;
    if (node.side == Side::Xnnpack &&
        (!flow_.is_movable(op) || op.kind == Kind::Linear || op.kind == Kind::Convolution))
      return;
    latest = std::min(latest, last_phases_.at(op.stretch));
    if (latest % 2 != node.phase % 2) --latest;
    node.phase = std::max(node.phase, latest);
  }

  std::vector<Stage> stages() {
    std::map<int, std::vector<OpId>> phases;
    for (OpId id = 0; id < std::ssize(nodes_); ++id) {
      if (nodes_[id].side == Side::Floating) {
        const OpId source = flow_.producer(graph_.ops[id].inputs[0]);
        nodes_[id].phase = source == kNoOp ? 0 : nodes_[source].phase;
      }
      if (nodes_[id].side != Side::Inlined) phases[nodes_[id].phase].push_back(id);
    }
    std::vector<Stage> stages;
    for (const auto& [phase, ops] : phases) {
      std::vector<size_t> cuts;
      for (size_t at = 0, arguments = 0; at < ops.size(); ++at) {
        if (nodes_[ops[at]].side == Side::Xnnpack &&
            (arguments += argument_count(ops[at])) > kArgumentBudget) {
          cuts.push_back(at);
          arguments = argument_count(ops[at]);
        }
      }
      std::ranges::move(cut_at(graph_, flow_, {phase % 2 == 1, ops}, cuts),
                        std::back_inserter(stages));
    }
    return stages;
  }

  size_t argument_count(OpId id) const {
    const Op& op = graph_.ops[id];
    const auto elsewhere = [&](OpId other) {
      return other == kNoOp || nodes_[other].phase != nodes_[id].phase;
    };
    size_t count = std::ranges::any_of(nodes_[id].successors, elsewhere) ? 1 : 0;
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (elsewhere(flow_.producer(op.inputs[slot])) && !is_packed_at_load(graph_, op, slot))
        ++count;
    }
    return count;
  }

  const Graph& graph_;
  const Dataflow& flow_;
  std::vector<Node> nodes_;
  std::map<ValueId, Accesses> accesses_;  // to memory that is written in place, by root
  std::map<ValueId, OpId> last_steps_;    // by weight
  OpId last_impure_ = kNoOp;
  OpId last_barrier_ = kNoOp;
  int32_t stretch_ = 0;
  int first_phase_ = 0;  // of that stretch
  int last_phase_ = 0;
  std::map<int32_t, int> last_phases_;  // by stretch
};

}  // namespace

std::vector<ValueId> scheduled_inputs(const Graph& graph, const Dataflow& flow, const Op& op) {
  std::vector<ValueId> inputs;
  for (const ValueId input : op.inputs) {
    if (cannot_leave_delegate(graph[input]) && flow.producer(input) != kNoOp) {
      const auto sources = scheduled_inputs(graph, flow, graph.ops[flow.producer(input)]);
      inputs.insert(inputs.end(), sources.begin(), sources.end());
    } else {
      inputs.push_back(input);
    }
  }
  return inputs;
}

std::vector<Stage> schedule(const Graph& graph, const Dataflow& flow) {
  return Scheduler(graph, flow).run();
}

}  // namespace modelwhy::executorch
