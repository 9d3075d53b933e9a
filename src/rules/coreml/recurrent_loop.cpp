#include <algorithm>

#include "rules/coreml/refusal_remedies.h"

namespace modelwhy::coreml {
namespace {

// Each loop that holds a layer, with the ops of its blocks after it.
std::vector<std::vector<OpId>> loops_of_layers(const Context& context) {
  const std::vector<Op>& ops = context.program.graph.ops;
  std::vector<std::vector<OpId>> loops;
  for (OpId id = 0; id < std::ssize(ops); ++id) {
    if (ops[id].type != "while_loop") continue;
    std::vector<OpId> loop = {id};
    while (id + 1 < std::ssize(ops) && ops[id + 1].depth > ops[loop[0]].depth) loop.push_back(++id);
    if (std::ranges::any_of(
            loop, [&](OpId inner) { return is_contraction(context.node(inner).family()); }))
      loops.push_back(loop);
  }
  return loops;
}

bool has_gates_of_gru(const Context& context, const std::vector<OpId>& loop) {
  const auto count = [&](std::string_view type) {
    return std::ranges::count_if(loop, [&](OpId id) { return context.node(id).type() == type; });
  };
  return count("sigmoid") == 2 && count("tanh") == 1;
}

Signs find_recurrent_loop(const Context& context) {
  const std::vector<std::vector<OpId>> loops = loops_of_layers(context);
  if (loops.empty()) return {};
  std::vector<OpId> ops;
  for (const std::vector<OpId>& loop : loops) ops.insert(ops.end(), loop.begin(), loop.end());
  const bool are_grus =
      std::ranges::all_of(loops, [&](const auto& loop) { return has_gates_of_gru(context, loop); });
  const std::string count = count_of(loops.size(), "loop");
  return {{.severity = context.share_of(ops) < kHighShare || context.is_tiny() ? Severity::Medium
                                                                               : Severity::High,
           .certainty = Certainty::Likely,
           .headline =
               are_grus
                   ? fmt::format("A GRU became a loop{}",
                                 loops.size() > 1 ? fmt::format(", {} times", loops.size()) : "")
                   : fmt::format("Layers run inside {}", count),
           .message = fmt::format(
               "{} {} of {} in all. The Neural Engine takes no loop, and each step launches its "
               "small ops one by one. "
               "The predicted times count one step only.",
               are_grus ? "The converter spelled each direction of a GRU as a loop over its steps:"
                        : "Layers run inside",
               count, count_of(ops.size(), "op")),
           .evidence = "One converted GRU was reported to be both large and slow. The Neural "
                       "Engine was never recorded to take a loop.",
           .advice = "Spell the layer out, and convert it for one step a call or for a short "
                     "sequence. An LSTM stays one op, if you can train anew.",
           .code = std::string(are_grus ? spelled_out_code("gru") : ""),
           .ops = ops}};
}

}  // namespace

const Rule kRecurrentLoop = {
    {"recurrent-loop", "Core ML", "A GRU or another layer runs inside a loop.",
     "coremltools converts PyTorch's GRU to a `while_loop` that gathers, computes and scatters one "
     "step at a time "
     "([report](https://github.com/apple/coremltools/issues/1551)). The ops inside the loop belong "
     "to this finding alone.",
     "Spell the layer out, for one step a call or for a short sequence."},
    find_recurrent_loop,
    true};

}  // namespace modelwhy::coreml
