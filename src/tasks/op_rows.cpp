#include "tasks/op_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/work.h"
#include "backends/backends.h"
#include "backends/other_backend.h"
#include "backends/vulkan/nodes.h"
#include "backends/vulkan/refusal.h"
#include "base/text.h"
#include "formats/executorch/refusal.h"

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

// Why the ops of a method that are on the CPU are there.
class Placements {
 public:
  explicit Placements(const Graph& graph)
      : graph_(graph),
        flow_(graph),
        vulkan_(graph, flow_),
        other_backend_(executorch::other_backend(graph)) {}

  void explain(const Op& op, OpRow& row) const {
    if (op.is_kernel() && op.kind >= Kind::View) {
      row.reason = "it is the runtime's own bookkeeping";
    } else if (vulkan_.apply() && (op.is_kernel() || op.is_xnnpack())) {
      row.reason = vulkan_.of(op).reason;
      if (vulkan_.could_take(op)) row.supported.emplace_back(vulkan::kDevice);
      if (op.is_kernel()) add_xnnpack(op, row);
    } else if (op.is_kernel()) {
      if (!other_backend_.empty() && op.pure)
        row.reason =
            fmt::format("the file does not say why {} left it", backend_name(other_backend_));
      add_xnnpack(op, row);
    }
  }

 private:
  // XNNPACK's reason is a cause only where the export asked XNNPACK, or nobody.
  void add_xnnpack(const Op& op, OpRow& row) const {
    std::string reason = executorch::refusal(graph_, flow_, op);
    if (reason.empty()) {
      row.supported.emplace_back(kXnnpackDevice);
      reason = "XNNPACK could take it, but was not given it";
    }
    if (!other_backend_.empty()) return;
    row.reason =
        row.reason.empty() ? reason : fmt::format("{}; for XNNPACK, {}", row.reason, reason);
  }

  const Graph& graph_;
  const Dataflow flow_;
  const vulkan::Refusals vulkan_;
  const std::string other_backend_;
};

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
  const Placements placements(graph);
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
              .device = op.backend,
              .supported = {op.backend},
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
    row.layout = vulkan::layout_of(op);
    if (vulkan::runs_at_load(op)) row.reason = "it puts a weight on the GPU, once, at load";
    placements.explain(op, row);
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

std::string row_name(const Graph& graph, OpId id) {
  const auto is_listed = [](const Op& op) { return op.instruction >= 0; };
  return fmt::format("#{}", std::count_if(graph.ops.begin(), graph.ops.begin() + id, is_listed));
}

}  // namespace modelwhy
