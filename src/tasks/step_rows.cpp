#include "tasks/step_rows.h"

#include <algorithm>

#include "backends/vulkan/nodes.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "traces/executorch/coreml_events.h"
#include "traces/executorch/op_times.h"
#include "traces/executorch/vulkan_events.h"

namespace modelwhy {
namespace {

constexpr std::string_view kUnknownDelegate = "delegate";

OpRow timed_row(const Step& step, double ms) {
  return {
      .time_ms = ms, .basis = Basis::Measured, .instruction = step.instruction, .has_work = false};
}

void describe_shader(const executorch::VulkanEvent& event, OpRow& row) {
  using Role = executorch::VulkanEvent::Role;
  row.name = row.type = event.shader;
  row.device = vulkan::kDevice;
  if (event.role == Role::CopyIn || event.role == Role::CopyOut) {
    row.type = event.role == Role::CopyIn ? vulkan::kCopyToGpu : vulkan::kCopyToCpu;
    row.device = vulkan::kTransferDevice;
  } else if (!event.op.empty()) {
    row.type = vulkan::type_of(event.op);
    row.kind = vulkan::kind_of(event.op);
  }
}

OpRow inner_row(const Step& step, const Step::Inner& event, std::string_view device) {
  OpRow row = timed_row(step, event.ms.median);
  row.name = row.type = event.name;
  row.device = device;
  row.node = static_cast<int32_t>(&event - step.inner.data());
  if (const std::optional<coreml::RecordedOp> op = executorch::coreml_op_of(event)) {
    row.type = op->type;
    row.name = op->name;
    row.basis = Basis::Planned;
    if (op->device) row.device = coreml::id_of(*op->device);
    for (const coreml::Device unit : coreml::kDevices) {
      if (op->supported && (*op->supported)[unit]) row.supported.emplace_back(coreml::id_of(unit));
    }
  } else if (const auto shader = executorch::vulkan_event_of(event.name)) {
    describe_shader(*shader, row);
  } else if (event.name.find(" #") != std::string::npos) {
    const OpDef* node = executorch::find_traced_type(event.name);
    row.type =
        node != nullptr ? node->name : event.name.substr(0, event.name.find_first_of("(#") - 1);
    row.kind = node != nullptr ? node->kind : Kind::Other;
    row.device = kXnnpackDevice;
  }
  return row;
}

OpRow step_row(const Step& step) {
  constexpr std::pair<const char*, Kind> kUnnamed[] = {{"(unnamed kernel)", Kind::Other},
                                                       {"delegate", Kind::Delegate},
                                                       {"jump_false", Kind::Jump},
                                                       {"move", Kind::Move},
                                                       {"free", Kind::Free}};
  OpRow row = timed_row(step, step.own_ms);
  std::tie(row.type, row.kind) = kUnnamed[static_cast<size_t>(step.sort)];
  row.device = step.sort == Step::Sort::Delegate ? kUnknownDelegate : kKernelDevice;
  if (step.kernel.empty()) return row;
  row.name = step.kernel;
  row.type = executorch::kernel_type(step.kernel);
  for (const char* scope : {"aten::", "dim_order_ops::", "quantized_decomposed::"}) {
    if (const OpDef* known = executorch::find_kernel(scope + step.kernel)) row.kind = known->kind;
  }
  return row;
}

void share_out(OpTable& table) {
  for (size_t i = 0; i < table.rows.size(); ++i) {
    OpRow& row = table.rows[i];
    row.index = i;
    row.share = table.total_ms > 0 ? row.time_ms.value_or(0) / table.total_ms : 0;
  }
}

}  // namespace

OpTable step_table(const Route& route, OpTimes& times) {
  OpTable table{.basis = Basis::Measured};
  times = {.basis = Basis::Measured};
  const auto add = [&](OpRow row, const Spread& ms) {
    row.op = static_cast<OpId>(table.rows.size());
    table.rows.push_back(std::move(row));
    times.op_ms.push_back(ms.median);
    times.op_low_ms.push_back(ms.low);
  };
  for (const Step& step : route.steps) {
    if (step.inner.empty()) add(step_row(step), step.ms);
    for (const Step::Inner& event : step.inner)
      add(inner_row(step, event, kUnknownDelegate), event.ms);
    if (!step.inner.empty()) times.delegate_overhead_ms.push_back(step.own_ms);
  }
  executorch::set_rest_of_call(times, route.call_ms.median, route.between_ms);
  table.rest_ms = times.rest_ms;
  table.stall_ms = times.stall_ms;
  table.total_ms = times.total_ms();
  share_out(table);
  return table;
}

void add_inner_rows(const Route& route, OpTable& table) {
  std::map<int32_t, const Step*> steps;
  for (const Step& step : route.steps) steps[step.instruction] = &step;
  std::vector<OpRow> rows;
  for (OpRow& row : table.rows) {
    const size_t place = rows.size();
    rows.push_back(std::move(row));
    const auto found = steps.find(rows[place].instruction);
    if (rows[place].kind != Kind::Delegate || found == steps.end()) continue;
    const Step& step = *found->second;
    double inner_ms = 0;
    for (const Step::Inner& event : step.inner) inner_ms += event.ms.median;
    if (inner_ms <= 0) continue;
    // The row's time may be that of several routes, or of a loop's turns.
    const double call_ms = rows[place].time_ms.value_or(0);
    const double factor = call_ms / std::max(step.ms.median, inner_ms);
    rows[place].time_ms = std::max(call_ms - factor * inner_ms, 0.0);
    for (const Step::Inner& event : step.inner) {
      OpRow inner = inner_row(step, event, rows[place].device);
      inner.op = rows[place].op;
      inner.time_ms = factor * event.ms.median;
      rows.push_back(std::move(inner));
    }
  }
  table.rows = std::move(rows);
  share_out(table);
}

Graph sketch_of(const OpTable& table) {
  Graph graph;
  for (const OpRow& row : table.rows) {
    graph.ops.push_back({.type = row.type,
                         .name = row.name,
                         .kind = row.kind,
                         .backend = row.device,
                         .instruction = row.instruction,
                         .node = row.node});
  }
  return graph;
}

}  // namespace modelwhy
