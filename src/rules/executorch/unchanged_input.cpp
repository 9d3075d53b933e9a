#include <fmt/format.h>

#include <algorithm>

#include "analysis/work.h"
#include "base/text.h"
#include "rules/executorch/rule.h"
#include "rules/steady_work.h"

namespace modelwhy::executorch_rules {
namespace {

// "input 1 (f32[1,1500,384])"
std::string describe_steady_inputs(const Graph& graph, const std::vector<ValueId>& inputs) {
  std::vector<std::string> names;
  for (const ValueId id : inputs) {
    const auto place = std::ranges::find(graph.inputs, id) - graph.inputs.begin();
    names.push_back(fmt::format("{} ({})",
                                graph[id].name.empty() ? std::to_string(place) : graph[id].name,
                                graph[id].describe()));
  }
  return fmt::format("input{} {}", names.size() > 1 ? "s" : "", join(names, " and "));
}

// More calls than the input's maker has must share its results.
void weigh_calls(const Context& context, SteadyWork& work) {
  const size_t calls = context.workload.calls_of(context.graph.name);
  const size_t made = context.workload.calls_of(work.maker);
  if (work.maker.empty() || made == 0 || calls < 2 * made) return;
  work.certainty = work.certainty == Certainty::Likely ? Certainty::Certain : Certainty::Likely;
  work.evidence +=
      fmt::format(" The workload has {} of it, and {} of this one.", count_of(made, "call"), calls);
}

double flops_in(const Graph& graph, const SteadyWork& work) {
  double flops = 0;
  for (const OpId id : work.ops) flops += work_of(graph, graph.ops[id]).flops;
  return flops;
}

bool is_repaired(const Context& context, const SteadyWork& work) {
  constexpr double kMostLeft = 0.1;
  const auto left =
      match_steady_work(context.fixed, Dataflow(context.fixed), context.model.methods);
  return !left || flops_in(context.fixed, *left) < kMostLeft * flops_in(context.graph, work);
}

std::optional<Finding> find_unchanged_input(const Context& context) {
  std::optional<SteadyWork> work =
      match_steady_work(context.graph, context.flow, context.model.methods);
  if (!work) return {};
  weigh_calls(context, *work);
  const bool makes_keys = work->cross_attentions > 0;
  Finding finding{.subject = makes_keys && !work->holds_attention
                                 ? "recomputing the keys and values of cross-attention"
                                 : "work on an input that stays the same between calls",
                  .ops = context.select([&](const Op& op) {
                    return std::ranges::binary_search(work->ops, context.id_of(op));
                  }),
                  .fixable = is_repaired(context, *work),
                  .certainty = work->certainty,
                  .evidence = work->evidence};
  const std::string inputs = describe_steady_inputs(context.at_size, work->inputs);
  finding.message =
      fmt::format("{} ({}) depend only on weights and on {}.", count_of(finding.ops.size(), "op"),
                  context.census(finding.ops), inputs);
  if (makes_keys)
    finding.message += fmt::format(" They make the keys and values of {}.",
                                   count_of(work->cross_attentions, "cross-attention layer"));
  if (work->certainty != Certainty::Suspected) {
    finding.message += " Their results stay the same from step to step, yet every call runs them.";
    return finding;
  }
  const double ms = context.time_of(finding.ops);
  if (ms <= kHighShare * context.times.total_ms()) return {};
  finding.message += fmt::format(
      " If the app calls this in a loop and changes only the other inputs, as it does to generate "
      "text, {} of each call is repeated work.",
      format_share(ms / context.times.total_ms()));
  return finding;
}

}  // namespace

const Rule kUnchangedInput = {
    {"unchanged-input", "ExecuTorch",
     "Work on an input that stays the same is repeated at each step.",
     "A decoder gets the same encoder output for every token, and a diffusion model the same text "
     "at every step. The usual exports project it to cross-attention keys and values in each call. "
     "A file does not say which inputs change, so the finding needs signs of a loop: next-token "
     "scores, a KV cache, or a timestep. It is certain when a recording or `--calls` shows several "
     "calls for each one of the encoder. With weaker signs it is a note.",
     "Do this work once, at the end of the encoder or in a method of its own, and pass the results "
     "in as inputs. Export with `MemoryPlanningPass(alloc_graph_input=False)`, or each call copies "
     "them.",
     "Moves the projections of cross-attention from the many keys and values to the few queries."},
    find_unchanged_input,
    Severity::High,
    true};

}  // namespace modelwhy::executorch_rules
