#include "tasks/coreml_rows.h"

#include <algorithm>

#include "cost/coreml/reason.h"
#include "cost/coreml/work.h"
#include "cost/executorch_time.h"

namespace modelwhy {
namespace {

std::vector<std::string> described(const std::vector<const Value*>& values) {
  std::vector<std::string> types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->describe());
  return types;
}

std::vector<std::string> ids_of(const coreml::DeviceSet& devices) {
  std::vector<std::string> ids;
  for (const coreml::Device device : coreml::kDevices) {
    if (devices[device]) ids.emplace_back(id_of(device));
  }
  return ids;
}

OpRow row_of(const coreml::Node& node, const coreml::Placement& placed) {
  const Op& op = node.op();
  return {.type = op.type,
          .name = op.name,
          .device = placed.device ? std::string(id_of(*placed.device)) : "",
          .supported = ids_of(placed.supported.value_or(coreml::DeviceSet{})),
          .inputs = described(node.operands()),
          .outputs = described(node.outputs()),
          .time_ms = placed.time_ms,
          .basis = placed.basis,
          .flops = placed.work.value_or(Work{}).flops,
          .bytes = placed.work.value_or(Work{}).bytes,
          .instruction = op.instruction,
          .node = op.instruction < 0 ? -1 : op.node,
          .kind = op.kind,
          .has_work = placed.work.has_value(),
          .result_elements =
              coreml::if_known([&] { return coreml::elements_in(node.output()); }).value_or(0),
          .depth = op.depth,
          .is_refused = static_cast<bool>(placed.refusal),
          .disagreement = placed.disagreement};
}

Planning planning_of(const coreml::Program& program, const coreml::Plan& plan,
                     const coreml::Chip& chip) {
  Planning planning{.chip = chip.name,
                    .units = ids_of(plan.units.empty() ? coreml::kAllDevices : plan.units[0]),
                    .charges_ms = fixed_charges_ms(program, plan, chip)};
  for (const coreml::Switch& change : switches_in(program, plan))
    planning.switches.emplace_back(change.last_op, change.next_op);
  if (!program.graph.values.empty()) {
    planning.weight_bytes = weight_bytes(program);
    planning.peak_activation_bytes = peak_activation_bytes(program);
  }
  return planning;
}

}  // namespace

std::vector<OpRow> cost_instructions(const Graph& method, const coreml::Program& program,
                                     coreml::Plan& plan) {
  const OpTable all = executorch_op_table(method, predicted_times(method));
  std::map<std::pair<int32_t, int32_t>, const OpRow*> by_place;
  for (const OpRow& row : all.rows) by_place[{row.instruction, row.node}] = &row;
  std::vector<OpRow> rows;
  for (size_t i = 0; i < plan.ops.size(); ++i) {
    if (program.stage_of(i) != nullptr) continue;
    const Op& op = program.graph.ops[i];
    rows.push_back(*by_place.at({op.instruction, op.node}));
    if (op.is_kernel() && op.kind < Kind::View)
      rows.back().reason = "it was left out of the Core ML calls";
    plan.ops[i].time_ms = rows.back().time_ms;
  }
  plan.share_out();
  return rows;
}

OpTable coreml_op_table(const coreml::Program& program, const coreml::Plan& plan,
                        const coreml::Chip& chip, const std::vector<OpRow>& instructions) {
  OpTable table{
      .basis = plan.basis, .total_ms = plan.ops_ms(), .planning = planning_of(program, plan, chip)};
  const std::vector<std::string> reasons = reasons_for(program, plan);
  auto instruction = instructions.begin();
  for (size_t i = 0; i < plan.ops.size(); ++i) {
    const bool is_coreml = program.stage_of(i) != nullptr;
    OpRow& row = table.rows.emplace_back(
        is_coreml ? row_of(coreml::Node(program.graph, program.graph.ops[i]), plan.ops[i])
                  : *instruction++);
    if (is_coreml) row.reason = reasons[i];
    row.index = i;
    row.op = static_cast<OpId>(i);
    row.share = plan.ops[i].share;
  }
  return table;
}

}  // namespace modelwhy
