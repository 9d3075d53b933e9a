#include "tasks/op_rows.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cost/work.h"
#include "executorch/refusal.h"

namespace modelwhy {
namespace {

std::vector<std::string> describe_all(const Graph& graph, const std::vector<ValueId>& values) {
  std::vector<std::string> types;
  types.reserve(values.size());
  for (const ValueId value : values) types.push_back(graph[value].describe());
  return types;
}

std::string key_of(const OpRow& row, const std::string& by) {
  if (by == "type") return row.type;
  if (by == "device") return row.device.empty() ? std::string(kUnknownDevice) : row.device;
  if (row.module.empty()) return std::string(kNoModule);
  if (by == "module") return row.module;
  std::vector<std::string> names = split(row.module, '.');
  for (std::string& name : names) {
    if (name.find_first_not_of("0123456789") == std::string::npos) name = "*";
  }
  return join(names, ".");
}

}  // namespace

const OpRow& OpTable::row_of(OpId op) const {
  return *std::ranges::lower_bound(rows, op, {}, &OpRow::op);
}

bool OpTable::has_shares() const {
  return std::ranges::any_of(rows, [](const OpRow& row) { return row.share > 0; });
}

bool OpTable::has_work() const {
  return std::ranges::any_of(rows, [](const OpRow& row) { return row.has_work && row.bytes > 0; });
}

OpTable executorch_op_table(const Graph& graph, const OpTimes& times) {
  const Dataflow flow(graph);
  OpTable table{.basis = times.basis,
                .total_ms = times.total_ms(),
                .rest_ms = times.rest_ms,
                .stall_ms = times.stall_ms};
  table.rows.reserve(graph.ops.size());
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Op& op = graph.ops[id];
    if (op.instruction < 0) continue;
    const Work work = work_of(graph, op);
    OpRow row{.index = table.rows.size(),
              .op = id,
              .type = op.type,
              .name = op.name,
              .device = op.device,
              .supported = {op.device},
              .inputs = describe_all(graph, op.inputs),
              .outputs = describe_all(graph, op.outputs),
              .time_ms = times.op_ms[id],
              .share = table.total_ms > 0 ? times.op_ms[id] / table.total_ms : 0,
              .basis = times.basis,
              .flops = work.flops,
              .bytes = work.bytes,
              .instruction = op.instruction,
              .node = op.node,
              .kind = op.kind,
              .result_elements =
                  op.outputs.empty() ? 0 : static_cast<double>(graph[op.outputs[0]].elements())};
    if (op.is_kernel()) {
      row.reason = op.kind >= Kind::View ? "it is the runtime's own bookkeeping"
                                         : executorch::refusal(graph, flow, op);
      if (row.reason.empty()) {
        row.supported.emplace_back(kXnnpackDevice);
        row.reason = "XNNPACK could take it, but was not given it";
      }
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

void OpGroup::operator+=(const OpGroup& other) {
  count += other.count;
  time_ms += other.time_ms;
  share += other.share;
  flops += other.flops;
  bytes += other.bytes;
}

std::vector<OpGroup> group_ops(const OpTable& table, const std::string& by) {
  std::map<std::string, OpGroup> by_name;
  for (const OpRow& row : table.rows) {
    const std::string name = key_of(row, by);
    by_name.try_emplace(name, OpGroup{name}).first->second +=
        {"", 1, row.time_ms.value_or(0), row.share.value_or(0), row.flops, row.bytes};
  }
  std::vector<OpGroup> groups;
  groups.reserve(by_name.size());
  for (const auto& [name, group] : by_name) groups.push_back(group);
  std::ranges::stable_sort(groups, std::greater(), &OpGroup::share);
  return groups;
}

std::vector<OpGroup> rest_groups(const OpTable& table) {
  std::vector<OpGroup> groups;
  for (const auto& [name, ms] : {std::pair("(between ops)", table.rest_ms - table.stall_ms),
                                 std::pair("(stalls inside ops)", table.stall_ms)}) {
    if (ms > 0) groups.push_back({.name = name, .time_ms = ms, .share = ms / table.total_ms});
  }
  return groups;
}

}  // namespace modelwhy
