#include "fit/runs.h"

#include <algorithm>
#include <numeric>

#include "base/interrupt.h"
#include "cost/executorch_time.h"
#include "formats/executorch/packed_names.h"
#include "formats/executorch/pointer_tables.h"
#include "formats/executorch/schedule.h"
#include "formats/executorch/views.h"
#include "size/liveness.h"
#include "size/workspace.h"

namespace modelwhy::fit {
namespace {

// A longer run saves only the cut and the join between two shorter ones.
constexpr OpId kLongestRun = 128;
constexpr double kCallMs = 0.002;

// What all runs of a method are measured with.
struct Survey {
  Survey(const Graph& method, const Target& rates) : graph(method), flow(method), target(rates) {
    const size_t count = graph.ops.size();
    alive.resize(count + 2);
    ending.resize(count);
    born.resize(count);
    for (size::Lifetime life : size::liveness_of_program(graph).tensors) {
      const bool is_made = flow.producer(life.owner) != kNoOp;
      const bool is_kept =
          flow.shares_returned_memory(life.owner) || graph[life.owner].storage == Storage::State;
      if (!graph[life.owner].memory.planned) continue;
      alive[is_made ? life.first + 1 : 0] += life.bytes;
      alive[life.last + (is_kept ? 2 : 1)] -= life.bytes;
      if (is_made) born[life.first] += life.bytes;
      if (is_made && !is_kept) ending[life.last].push_back(life);
      if (graph[life.owner].storage != Storage::Computed || is_kept) least_arena += life.bytes;
    }
    std::partial_sum(alive.begin(), alive.end(), alive.begin());
    ms = predicted_times(graph, target).op_ms;
    Target cached = target;
    cached.memory_gb_per_s = target.cache_gb_per_s;
    cached_ms = predicted_times(graph, cached).op_ms;
  }

  double passing_ms(int64_t bytes, double gb_per_s) const {
    return static_cast<double>(bytes) / gb_per_s / 1e6;
  }

  const Graph& graph;
  Dataflow flow;
  const Target& target;
  Ints alive;  // before each op, and after the last
  Ints born;   // by op
  std::vector<std::vector<size::Lifetime>> ending;
  int64_t least_arena = 0;  // inputs and outputs never share memory
  std::vector<double> ms;
  std::vector<double> cached_ms;
};

// Measures ever longer runs from one op on.
class RunMeter {
 public:
  RunMeter(const Survey& survey, OpId first)
      : survey_(survey), graph_(survey.graph), run_{first, first} {}

  // `band` has taken the op already, if there is one.
  Run with_next_op(const Band* band) {
    const OpId id = run_.end++;
    inner_.push_back(0);
    tables_.push_back(0);
    made_bytes_ += survey_.born[id];
    if (band == nullptr || band->is_cut(id)) {
      add_work(id, band);
    } else {
      whole_bytes_ += survey_.born[id];
      whole_ms_ += survey_.ms[id];
    }
    for (const size::Lifetime& life : survey_.ending[id]) {
      if (life.first >= run_.first && (band == nullptr || band->is_cut(life.first)))
        add_inner(life);
    }
    Run run = run_;
    run.arena_bytes = std::max(survey_.least_arena, survey_.alive[run.first] + made_bytes_);
    if (band != nullptr) add_edges(run, *band);
    run.copy_ms += whole_ms_;
    return run;
  }

 private:
  void hold(OpId first, OpId last, int64_t bytes) {
    for (OpId at = first - run_.first; at <= last - run_.first; ++at) {
      run_.workspace_bytes = std::max(run_.workspace_bytes, inner_[at] += bytes);
      run_.workspace_with_tables = std::max(run_.workspace_with_tables, inner_[at] + tables_[at]);
    }
  }

  void add_work(OpId id, const Band* band) {
    const Op& op = graph_.ops[id];
    run_.ms += survey_.ms[id];
    run_.cached_ms += survey_.cached_ms[id];
    run_.table_bytes +=
        executorch::has_transient_table(op) ? 0 : executorch::table_bytes(graph_, op);
    if (executorch::may_have_transient_table(op) && !executorch::has_transient_table(op)) {
      tables_.back() = executorch::table_bytes(graph_, op);
      run_.table_ms += table_building_ms(graph_, op, survey_.target);
    }
    if (executorch::packs_weights(graph_, op))
      run_.weight_bytes += graph_[LayerOp{op}.weight()].bytes();
    const int64_t scratch = size::scratch_bytes(graph_, op);
    const bool is_fixed = band != nullptr && op.inputs.size() > 1 && !band->reads_window(id, 1);
    if (is_fixed) run_.fixed_bytes = std::max(run_.fixed_bytes, scratch);
    hold(id, id, is_fixed ? 0 : scratch);
    if (band == nullptr || op.kind == Kind::View) return;
    int64_t shared = is_fixed ? scratch : 0;
    for (size_t slot = 0; slot < op.inputs.size(); ++slot)
      shared += band->reads_window(id, slot) ? 0 : graph_[op.inputs[slot]].bytes();
    run_.band_ms +=
        survey_.target.node_us / 1e3 + survey_.passing_ms(shared, survey_.target.memory_gb_per_s);
  }

  // A tensor that the run makes, and has now read for the last time.
  void add_inner(const size::Lifetime& life) {
    const Op& maker = graph_.ops[life.first];
    if (life.first == life.last && !maker.is_xnnpack()) return;
    made_bytes_ -= life.bytes;
    const bool is_in_place = std::ranges::any_of(
        size::reusable_operands(graph_, survey_.flow, maker), [&](ValueId operand) {
          return survey_.flow.producer(survey_.flow.root(operand)) >= run_.first;
        });
    hold(life.first + (is_in_place ? 1 : 0), life.last, life.bytes);
  }

  // The pieces of a result that is not joined in place are all there beside it for a moment.
  void add_edges(Run& run, const Band& band) const {
    int64_t operands = 0;
    int64_t results = 0;
    for (const auto& [operand, strip] : band.operands()) operands += graph_[operand].bytes();
    int64_t copied = 0;
    for (const ValueId result : band.results()) {
      results += graph_[result].bytes();
      if (!is_joined_in_place(graph_, survey_.flow, result, band.made().at(result).axis))
        copied += graph_[result].bytes();
    }
    run.reach = band.reach();
    run.edges = std::ssize(band.operands()) + std::ssize(band.results());
    run.edge_bytes = operands + results;
    run.arena_bytes =
        std::max({survey_.least_arena, survey_.alive[run.first] + whole_bytes_ + results,
                  survey_.alive[run.end] + copied});
    run.band_ms += 2 * kCallMs;
    run.copy_ms =
        survey_.passing_ms(2 * (operands + results + copied), survey_.target.memory_gb_per_s);
  }

  const Survey& survey_;
  const Graph& graph_;
  Run run_;
  Ints inner_;               // by op of the run, the bytes in the workspace
  Ints tables_;              // and those of a table that may be transient
  int64_t made_bytes_ = 0;   // that leave the run
  int64_t whole_bytes_ = 0;  // made by ops that no band cuts
  double whole_ms_ = 0;
};

void add_whole_runs(const Survey& survey, OpId first, std::vector<Run>& runs) {
  const std::vector<Op>& ops = survey.graph.ops;
  const auto is_cut_before = [&](OpId id) {
    return id == 0 || id == std::ssize(ops) || ops[id].stretch != ops[id - 1].stretch;
  };
  RunMeter meter(survey, first);
  for (OpId end = first + 1;; ++end) {
    Run run = meter.with_next_op(nullptr);
    run.ms += kCallMs;
    const bool is_last = is_cut_before(end);
    if (is_last || end - first <= kLongestRun) runs.push_back(run);
    if (is_last || (end - first >= kLongestRun && !is_cut_before(first))) return;
  }
}

void add_banded_runs(const Survey& survey, OpId first, int64_t least_bytes,
                     std::vector<Run>& runs) {
  const Op& op = survey.graph.ops[first];
  for (size_t axis = 0; !op.outputs.empty() && axis < survey.graph[op.result()].rank(); ++axis) {
    Band band(survey.graph, survey.flow, first, axis);
    RunMeter meter(survey, first);
    while (band.end() - first < kLongestRun && band.extend()) {
      Run run = meter.with_next_op(&band);
      run.axis = axis;
      if (band.can_end() && run.workspace_bytes + run.table_bytes >= least_bytes)
        runs.push_back(run);
    }
  }
}

}  // namespace

Graph in_written_order(Graph graph) {
  executorch::float_reshapes(graph);
  const Dataflow flow(graph);
  std::vector<Op> ops;
  std::vector<bool> is_listed(graph.ops.size());
  int32_t stretch = 0;
  for (const executorch::Stage& stage : executorch::schedule(graph, flow)) {
    const auto list = [&](const auto& self, OpId id) -> void {
      if (id == kNoOp || is_listed[id]) return;
      is_listed[id] = true;
      for (const ValueId input : graph.ops[id].inputs) {
        if (executorch::cannot_leave_delegate(graph[input])) self(self, flow.producer(input));
      }
      Op& op = ops.emplace_back(graph.ops[id]);
      op.stretch = stage.is_xnnpack ? stretch : ++stretch;
      op.payload = op.is_xnnpack() ? nullptr : op.payload;
    };
    ++stretch;
    for (const OpId id : stage.ops) list(list, id);
  }
  graph.ops = std::move(ops);
  return graph;
}

std::vector<Run> stretches_of(const Graph& graph, const Target& target) {
  const Survey survey(graph, target);
  std::vector<Run> stretches;
  for (OpId first = 0; first < std::ssize(graph.ops); first = stretches.back().end) {
    std::vector<Run> runs;
    add_whole_runs(survey, first, runs);
    stretches.push_back(runs.back());
  }
  return stretches;
}

std::vector<Run> runs_of(const Graph& graph, const Target& target, int64_t least_banded_bytes) {
  const Survey survey(graph, target);
  std::vector<Run> runs;
  for (OpId first = 0; first < std::ssize(graph.ops); ++first) {
    stop_if_interrupted();
    add_whole_runs(survey, first, runs);
    add_banded_runs(survey, first, least_banded_bytes, runs);
  }
  return runs;
}

}  // namespace modelwhy::fit
