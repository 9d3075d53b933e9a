#include "passes/coreml/price.h"

#include <algorithm>

namespace modelwhy::coreml {

// The estimates are too rough for smaller differences to count.
bool Price::beats(const Price& other) const {
  constexpr double kLeastGain = 0.995;
  constexpr double kMostLoss = 1.05;
  return ms < kLeastGain * other.ms || (switches < other.switches && ms < kMostLoss * other.ms);
}

Stage stage_of(const Function& function) {
  return {.inputs = function.inputs, .ios_version = function.ios_version};
}

Price price_of(const Function& function, const Chip& chip, const DeviceSet& units) {
  Program program{.graph = function.graph, .stages = {stage_of(function)}};
  std::vector<Op>& ops = program.graph.ops;
  std::erase_if(ops, [](const Op& op) { return op.type == "const"; });
  program.stages[0].end_op = ops.size();
  // A frozen input has no range left.
  if (function.is_frozen) program.stages[0].inputs.clear();
  const Plan plan = predict_plan(program, chip, units);
  Price price{.ms = plan.ops_ms() + fixed_charges_ms(program, plan, chip)};
  for (const Placement& op : plan.ops) price.flops += op.work ? op.work->flops : 0;
  const auto is_heavy = [](const Op& op) { return is_contraction(family_of(op.type)); };
  const size_t first = std::ranges::find_if(ops, is_heavy) - ops.begin();
  const size_t end = ops.rend() - std::find_if(ops.rbegin(), ops.rend(), is_heavy);
  price.switches = std::ranges::count_if(switches_in(program, plan), [&](const Switch& one) {
    return one.last_op >= first && one.next_op < end;
  });
  for (size_t i = first; i < end; ++i) {
    if (plan.ops[i].refusal && !ops[i].outputs.empty())
      price.refused[ops[i].outputs[0]] = plan.ops[i].refusal;
  }
  return price;
}

}  // namespace modelwhy::coreml
