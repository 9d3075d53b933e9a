#include "cost/coreml/reason.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelwhy::coreml {
namespace {

// Of `refused`, which is sorted, the op that is nearest to `op`.
std::optional<size_t> nearest_refusal(const std::vector<size_t>& refused, size_t op) {
  const auto after = std::ranges::lower_bound(refused, op);
  if (after == refused.begin()) return refused.empty() ? std::nullopt : std::optional(*after);
  const size_t before = *(after - 1);
  return after == refused.end() || op - before <= *after - op ? before : *after;
}

void explain_stage(const Program& program, const Plan& plan, size_t index,
                   std::vector<std::string>& reasons) {
  const std::vector<size_t> ops = planned_ops(program, program.stages[index]);
  std::vector<size_t> refused = ops;
  std::erase_if(refused, [&](size_t i) { return !plan.ops[i].refusal; });
  for (const size_t i : ops) {
    const Placement& op = plan.ops[i];
    if (!op.device || op.device == Device::Ane) continue;
    if (op.refusal) {
      reasons[i] = "the Neural Engine refuses " + op.refusal.text;
    } else if (!plan.units[index][Device::Ane]) {
      reasons[i] = "the compute units leave out the Neural Engine";
    } else if (!op.supported) {
      reasons[i] = "the record does not say";
    } else if (const auto other = nearest_refusal(refused, i)) {
      reasons[i] = fmt::format("supported, but not worth a switch so near #{} {}", *other,
                               program.graph.ops[*other].type);
    } else {
      reasons[i] = "supported, but not worth the switch to the Neural Engine";
    }
  }
}

}  // namespace

std::vector<std::string> reasons_for(const Program& program, const Plan& plan) {
  std::vector<std::string> reasons(plan.ops.size());
  for (size_t index = 0; index < program.stages.size(); ++index) {
    const Stage& stage = program.stages[index];
    explain_stage(program, plan, index, reasons);
    for (size_t i = stage.first_op; i < stage.end_op; ++i) {
      if (stage.form == Form::Opaque) reasons[i] = "the file holds no layers for it";
      if (family_of(program.graph.ops[i].type) == Family::Weight)
        reasons[i] = "expands a weight for the op that uses it";
    }
  }
  return reasons;
}

}  // namespace modelwhy::coreml
