#include <algorithm>
#include <set>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

void find_switches(const Context& context, Signs& signs) {
  const std::vector<OpId> heavy = context.heavy_ops();
  // The order of the ops is not that of a run, and the loop has its own finding.
  if (std::ranges::any_of(
          heavy, [&](OpId id) { return context.claimed[id] && context.node(id).op().depth > 0; }))
    return;
  std::vector<OpId> ops;
  std::vector<std::string> places;
  constexpr size_t kMostPlaces = 4;
  for (const auto& [last, next] : switches_in(context.program, context.plan)) {
    if (heavy.empty() || static_cast<OpId>(last) < heavy.front() ||
        static_cast<OpId>(next) > heavy.back())
      continue;
    ops.push_back(static_cast<OpId>(next));
    if (places.size() == kMostPlaces) continue;
    places.push_back(fmt::format("to the {} at #{} {}",
                                 title_of(context.plan.ops[next].device.value_or(Device::Cpu)),
                                 next, context.node(ops.back()).type()));
  }
  if (ops.empty()) return;
  const Charges& charges = context.chip.charges;
  double ms = 0;
  for (const OpId id : ops)
    ms += charges.change + (context.plan.ops[id].device == Device::Cpu ? 0 : charges.launch);
  const double total =
      context.plan.ops_ms() + fixed_charges_ms(context.program, context.plan, context.chip);
  const std::optional<Loss> loss =
      context.plan.ops_ms() > 0 ? std::optional(Loss{ms, ms / total}) : std::nullopt;
  // Where refusals are the root, their finding holds this cost, and the alarm.
  const bool has_root = std::ranges::any_of(
      context.plan.ops, [](const Placement& op) { return static_cast<bool>(op.refusal); });
  const Severity alone = loss ? std::max(severity_of(*loss), Severity::Medium) : Severity::Medium;
  signs.push_back(
      {.severity = has_root ? Severity::Low : alone,
       .certainty = context.plan.basis == Basis::Planned ? Certainty::Certain : Certainty::Likely,
       .headline = fmt::format("Execution changes device {} between heavy ops",
                               count_of(ops.size(), "time")),
       .message = fmt::format("Execution changes device {} between heavy ops: {}{}.{}",
                              count_of(ops.size(), "time"), join(places, ", "),
                              ops.size() > places.size() ? ", and so on" : "",
                              has_root ? " Refused ops are the root of this." : ""),
       .evidence =
           fmt::format("The planner charges {} ms for a change. One split model took 31.8 ms, "
                       "against 13.6 ms without the Neural Engine.",
                       charges.change),
       .advice = context.may_use_ane() ? "Time the model on the CPU and GPU alone."
                                       : "Time the model on the CPU alone.",
       .code = (context.may_use_ane() ? avoid_ane_code : cpu_only_code)(context.program),
       .ops = ops,
       .loss = loss});
}

void find_cut_calls(const Context& context, Signs& signs) {
  const Program& program = context.program;
  if (!program.is_in_pte || program.stages.size() < 2) return;
  std::vector<OpId> between;
  for (size_t i = program.stages.front().end_op; i < program.stages.back().first_op; ++i) {
    if (program.stage_of(i) == nullptr) between.push_back(static_cast<OpId>(i));
  }
  signs.push_back(
      {.severity = context.is_tiny() ? Severity::Low : Severity::Medium,
       .certainty = Certainty::Certain,
       .headline = fmt::format("The method is cut into {} Core ML models", program.stages.size()),
       .message = fmt::format("The method is cut into {} Core ML models, which are each loaded, "
                              "planned and launched apart.{}",
                              program.stages.size(),
                              between.empty() ? ""
                                              : fmt::format(" ExecuTorch runs {} between them.",
                                                            context.census(between))),
       .evidence = "Each is a delegate call of its own in the file.",
       .advice = "Take the ops between the calls out of skip_ops_for_coreml_delegation, or write "
                 "them with ops that coremltools converts: add(x, y, alpha=2) as x + 2 * y, and a "
                 "tensor of six axes as one of five. This makes the export fail at the first op "
                 "that Core ML does not take:",
       .code = "partitioner = CoreMLPartitioner(compile_specs=specs, lower_full_graph=True)",
       .ops = between});
}

Signs find_device_switch(const Context& context) {
  Signs signs;
  find_switches(context, signs);
  find_cut_calls(context, signs);
  return signs;
}

}  // namespace

const Rule kDeviceSwitch = {
    {"device-switch", "Core ML", "Execution crosses between devices in the middle of the graph.",
     "Each change of device is charged a fixed time, and a split model can be slower than one that "
     "avoids the Neural Engine "
     "([report](https://github.com/kasper0406/stablehlo-coreml/issues/105)). Changes before the "
     "first heavy op and after the last "
     "are not counted. When refused ops cause the changes, their finding raises the alarm and this "
     "one is `low`. A .pte that is cut "
     "into several Core ML calls gets this finding too.",
     "Remove what splits the graph, or load with `ct.ComputeUnit.CPU_AND_GPU`.",
     "Moves refused ops that need only the inputs ahead of the first layer."},
    find_device_switch};

}  // namespace modelwhy::coreml
