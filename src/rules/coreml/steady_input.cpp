#include "rules/coreml/rule.h"
#include "rules/steady_work.h"

namespace modelwhy::coreml {
namespace {

// In a .pte, the inputs and outputs of the graph are the method's, and not those of its call.
std::optional<SteadyWork> steady_work_in(const Context& context) {
  const Program& program = context.program;
  if (program.stages.size() != 1 || program.stages[0].inputs.size() < 2) return std::nullopt;
  if (!program.is_in_pte) return match_steady_work(program.graph, context.flow);
  Graph call = program.graph;
  call.inputs.clear();
  for (const Input& input : program.stages[0].inputs) {
    if (!input.is_state) call.inputs.push_back(input.value);
  }
  call.outputs = program.stages[0].outputs;
  return match_steady_work(call, Dataflow(call));
}

Signs find_steady_input(const Context& context) {
  std::optional<SteadyWork> work = steady_work_in(context);
  if (!work) return {};
  std::erase_if(work->ops, [&](OpId id) { return context.program.stage_of(id) == nullptr; });
  const double share = context.share_of(work->ops);
  const bool is_suspected = work->certainty == Certainty::Suspected;
  if (work->ops.empty() || (is_suspected && share <= kHighShare)) return {};
  Loss loss{.share = share};
  if (context.plan.ops_ms() > 0) loss.ms = share * context.plan.ops_ms();
  std::vector<std::string> inputs;
  for (const ValueId id : work->inputs) {
    const Value& input = context.program.graph[id];
    inputs.push_back(fmt::format("'{}' ({})", input.name, input.describe()));
  }
  const bool makes_keys = work->cross_attentions > 0;
  return {{.severity = is_suspected ? Severity::Note : severity_of(loss),
           .certainty = work->certainty,
           .headline = fmt::format("An estimated {} of each call goes to {}", format_share(share),
                                   makes_keys && !work->holds_attention
                                       ? "recomputing the keys and values of cross-attention"
                                       : "work on an input that stays the same between calls"),
           .message = fmt::format(
               "{} ({}) depend only on weights and on {}.{} {}", count_of(work->ops.size(), "op"),
               context.census(work->ops), join(inputs, " and "),
               makes_keys ? fmt::format(" They make the keys and values of {}.",
                                        count_of(work->cross_attentions, "cross-attention layer"))
                          : "",
               is_suspected ? "If the app calls this in a loop and changes only the other inputs, "
                              "that work is repeated."
                            : "Their results stay the same from step to step, yet every call runs "
                              "them."),
           .evidence = work->evidence,
           .advice =
               "Do this work once, at the end of the encoder or in a function of its own, and "
               "pass the results in as fp16 inputs.",
           .ops = work->ops,
           .loss = is_suspected ? std::nullopt : std::optional(loss)}};
}

}  // namespace

const Rule kSteadyInput = {
    {"steady-input", "Core ML", "Work on an input that stays the same is repeated at each step.",
     "This is Core ML's `unchanged-input`. A decoder gets the same encoder output for every token, "
     "and a diffusion model the same text at every step, yet each call projects it to "
     "cross-attention keys and values. A file does not say which inputs change, so the finding "
     "needs "
     "signs of a loop: next-token scores, a KV cache, or a timestep. With weaker signs it is a "
     "note.",
     "Do this work once, at the end of the encoder or in a function of its own, and pass the "
     "results "
     "in as inputs."},
    find_steady_input};

}  // namespace modelwhy::coreml
