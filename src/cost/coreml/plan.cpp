#include "cost/coreml/plan.h"

#include "cost/coreml/assign.h"
#include "cost/coreml/estimate.h"
#include "cost/coreml/work.h"

namespace modelwhy::coreml {
namespace {

Placement placement_of(const Node& node, const Stage& stage, const Chip& chip) {
  Placement op{.refusal = ane_refusal(node, stage, chip), .work = work_of(node)};
  op.supported = {{!op.refusal, gpu_supports(node, chip), true}};
  if (op.work) op.estimate_ms = estimates_ms(node, *op.work, chip);
  return op;
}

std::vector<Choices> choices_of(const Plan& plan, const std::vector<size_t>& ops,
                                const DeviceSet& units, const std::vector<bool>& accepted) {
  std::vector<Choices> choices;
  for (const size_t i : ops) {
    DeviceSet supported = plan.ops[i].supported.value_or(kAllDevices);
    supported[Device::Ane] = supported[Device::Ane] || accepted[i];
    Choices& op = choices.emplace_back();
    for (const Device device : kDevices) {
      if (device == Device::Cpu || (supported[device] && units[device]))
        op[device] = plan.ops[i].estimate_ms[device];
    }
  }
  return choices;
}

std::vector<size_t> placed_ops(const Program& program, const Plan& plan, const Stage& stage) {
  std::vector<size_t> ops = planned_ops(program, stage);
  std::erase_if(ops, [&](size_t i) { return !plan.ops[i].device; });
  return ops;
}

}  // namespace

double Plan::ops_ms() const {
  double total = 0;
  for (const Placement& op : ops) total += op.time_ms.value_or(0);
  return total;
}

void Plan::share_out() {
  const double total = ops_ms();
  for (Placement& op : ops) {
    op.share = op.time_ms && total > 0 ? std::optional(*op.time_ms / total) : std::nullopt;
  }
}

std::vector<size_t> planned_ops(const Program& program, const Stage& stage) {
  std::vector<size_t> ops;
  for (size_t i = stage.first_op; stage.form != Form::Opaque && i < stage.end_op; ++i) {
    if (family_of(program.graph.ops[i].type) != Family::Weight) ops.push_back(i);
  }
  return ops;
}

void place_weights(const Program& program, Plan& plan) {
  std::map<ValueId, size_t> first_user;
  for (size_t i = program.graph.ops.size(); i-- > 0;) {
    const Op& op = program.graph.ops[i];
    for (const ValueId input : op.inputs) {
      if (program.graph[input].marks.expanded) first_user[input] = i;
    }
    if (family_of(op.type) != Family::Weight) continue;
    plan.ops[i] = {.work = Work{}, .time_ms = 0, .share = 0, .basis = plan.basis};
    if (op.outputs.empty() || !first_user.contains(op.outputs[0])) continue;
    const Placement& user = plan.ops[first_user[op.outputs[0]]];
    plan.ops[i].device = user.device;
    plan.ops[i].supported = user.supported;
  }
}

Plan predict_plan(const Program& program, const Chip& chip, std::optional<DeviceSet> units) {
  Plan plan{.ops = std::vector<Placement>(program.graph.ops.size())};
  const std::vector<bool> none(plan.ops.size());
  for (const Stage& stage : program.stages) {
    plan.units.push_back(units.value_or(stage.units));
    const std::vector<size_t> ops = planned_ops(program, stage);
    for (const size_t i : ops)
      plan.ops[i] = placement_of(Node(program.graph, program.graph.ops[i]), stage, chip);
    const std::vector<Device> devices =
        cheapest_assignment(choices_of(plan, ops, plan.units.back(), none), chip.charges);
    for (size_t k = 0; k < ops.size(); ++k) {
      Placement& op = plan.ops[ops[k]];
      op.device = devices[k];
      if (op.work) op.time_ms = op.estimate_ms[devices[k]];
    }
  }
  place_weights(program, plan);
  plan.share_out();
  return plan;
}

std::vector<Switch> switches_in(const Program& program, const Plan& plan) {
  std::vector<Switch> switches;
  for (const Stage& stage : program.stages) {
    const std::vector<size_t> ops = placed_ops(program, plan, stage);
    for (size_t k = 1; k < ops.size(); ++k) {
      if (plan.ops[ops[k - 1]].device != plan.ops[ops[k]].device)
        switches.push_back({ops[k - 1], ops[k]});
    }
  }
  return switches;
}

double fixed_charges_ms(const Program& program, const Plan& plan, const Chip& chip) {
  double total = 0;
  for (const Stage& stage : program.stages) {
    std::vector<Device> devices;
    for (const size_t i : placed_ops(program, plan, stage))
      devices.push_back(plan.ops[i].device.value_or(Device::Cpu));
    total += charges_ms(devices, chip.charges);
  }
  return total;
}

double best_total_ms(const Program& program, const Plan& plan, const Chip& chip,
                     const std::vector<bool>& accepted) {
  double total = 0;
  for (size_t s = 0; s < program.stages.size(); ++s) {
    const std::vector<size_t> ops = planned_ops(program, program.stages[s]);
    const std::vector<Device> devices =
        cheapest_assignment(choices_of(plan, ops, plan.units[s], accepted), chip.charges);
    total += charges_ms(devices, chip.charges);
    for (size_t k = 0; k < ops.size(); ++k) total += plan.ops[ops[k]].estimate_ms[devices[k]];
  }
  return total;
}

}  // namespace modelwhy::coreml
