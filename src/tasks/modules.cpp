#include "tasks/modules.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/work.h"
#include "backends/vulkan/nodes.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/executorch/xnn_reader.h"
#include "ir/repeats.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

using executorch::MethodOrigins;
using executorch::Origin;

// Lowering keeps nearly every product, so their number tells two models apart where each is one
// delegate call.
std::string unlike_matmuls(const MethodOrigins& method, const OpTable& table) {
  constexpr std::string_view kProducts[] = {"convolution", "linear", "addmm", "mm", "bmm"};
  const auto hides_matmuls = [](const OpRow& row) {
    return row.kind == Kind::Delegate || row.kind == Kind::Jump ||
           (row.device != kKernelDevice && row.device != kXnnpackDevice && !row.has_work);
  };
  if (method.origins.empty() || std::ranges::any_of(table.rows, hides_matmuls)) return "";
  std::set<int64_t> used;
  for (const auto& [instruction, handles] : method.handles)
    used.insert(handles.begin(), handles.end());
  int64_t recorded = 0;
  for (const auto& [handle, origin] : method.origins) {
    if (!used.contains(handle)) continue;
    for (const std::string& target : origin.targets)
      recorded += std::ranges::count(kProducts, target);
  }
  const int64_t held = std::ranges::count_if(table.rows, is_matmul_or_conv, &OpRow::kind);
  if (4 * std::abs(held - recorded) <= std::max(held, recorded)) return "";
  return fmt::format("it has {}, and the model has {}",
                     count_of(recorded, "matmul or convolution", "matmuls and convolutions"), held);
}

// Why the rows are not of this method of an ETRecord, or "".
std::string unlike(const MethodOrigins& method, const OpTable& table) {
  for (const OpRow& row : table.rows) {
    if (method.delegates.contains(row.instruction) == (row.device == kKernelDevice))
      return fmt::format("only one of them has a delegate call at instruction {}", row.instruction);
  }
  const int32_t last = table.rows.empty() ? -1 : table.rows.back().instruction;
  if (!method.handles.empty() && method.handles.rbegin()->first > last)
    return fmt::format("it has instruction {}, and the model ends at {}",
                       method.handles.rbegin()->first, last);
  // Later passes replace some ops and keep their handles, so only most names agree.
  size_t named = 0;
  size_t same = 0;
  for (const OpRow& row : table.rows) {
    const auto handles = method.handles.find(row.instruction);
    if (row.device != kKernelDevice || row.kind >= Kind::View || handles == method.handles.end() ||
        handles->second.empty() || !method.origins.contains(handles->second[0]))
      continue;
    ++named;
    const std::vector<std::string>& targets = method.origins.at(handles->second[0]).targets;
    same += std::ranges::find(targets, row.type) != targets.end() ? 1 : 0;
  }
  if (2 * same >= named) return unlike_matmuls(method, table);
  return fmt::format("{} of {} have the same name", same, count_of(named, "kernel"));
}

// Without a model, the method's name may be made up.
const MethodOrigins& method_in(const executorch::EtRecord& record, const Overview& overview,
                               const OpTable& table, bool has_model) {
  if (!table.rows.empty() && table.rows[0].instruction < 0)
    fail("{}: the Inspector's table has no instruction numbers to join it by; give the .pte too",
         record.path);
  std::string cause = fmt::format("it has no method '{}'", overview.method);
  for (const auto& [name, method] : record.methods) {
    if (name != overview.method && (has_model || record.methods.contains(overview.method)))
      continue;
    cause = unlike(method, table);
    if (cause.empty()) return method;
  }
  fail("{}: is not the ETRecord of {}: {}", record.path, overview.path, cause);
}

// A method whose ops were all added by the exporter has no debug handles.
bool lacks_only_this_method(const executorch::EtRecord& record, const Overview& overview) {
  const auto has = [&](const std::string& name) { return record.methods.contains(name); };
  return !has(overview.method) && std::ranges::any_of(overview.methods, has);
}

// What several nodes have in common: the module around them all, and their line if they share it.
Origin common_origin(const MethodOrigins& method, const std::vector<int64_t>& handles) {
  std::optional<Origin> common;
  for (const int64_t handle : handles) {
    const auto found = method.origins.find(handle);
    if (found == method.origins.end()) continue;
    if (!common) common = {.module = found->second.module, .source = found->second.source};
    std::vector<std::string> names = split(common->module, '.');
    names.erase(std::ranges::mismatch(names, split(found->second.module, '.')).in1, names.end());
    common->module = join(names, ".");
    if (common->source != found->second.source) common->source.clear();
  }
  return common.value_or(Origin());
}

}  // namespace

void name_repeats(OpTable& table) {
  std::vector<size_t> hashes;
  hashes.reserve(table.rows.size());
  for (const OpRow& row : table.rows)
    hashes.push_back(std::hash<std::string>()(row.type + join(row.outputs, "")));
  size_t block = 0;
  for (const Repeat& repeat : find_repeats(hashes)) {
    ++block;
    for (size_t i = 0; i < repeat.count * repeat.length; ++i)
      table.rows[repeat.start + i].module = fmt::format("block{}.{}", block, i / repeat.length);
  }
}

void name_modules(const Subject& subject, Overview& overview, OpTable& table) {
  if (!subject.etrecord || lacks_only_this_method(*subject.etrecord, overview))
    return name_repeats(table);
  const bool has_model = subject.pte || subject.saved;
  const MethodOrigins& method = method_in(*subject.etrecord, overview, table, has_model);
  overview.records.push_back(subject.etrecord->path);
  const Graph* graph = subject.graph.get();
  int32_t instruction = -1;
  Origin of_instruction;
  std::vector<uint32_t> node_handles;
  for (OpRow& row : table.rows) {
    if (std::exchange(instruction, row.instruction) != row.instruction) {
      const auto handles = method.handles.find(instruction);
      of_instruction =
          handles == method.handles.end() ? Origin() : common_origin(method, handles->second);
      const bool has_nodes = graph != nullptr && graph->ops[row.op].is_xnnpack();
      node_handles = has_nodes ? executorch::debug_handles(graph->ops[row.op].payload->data)
                               : std::vector<uint32_t>();
    }
    std::vector<int64_t> own;
    if (row.node >= 0 && row.node < std::ssize(node_handles)) {
      own = {node_handles[row.node]};
    } else if (graph != nullptr && vulkan::is_node(graph->ops[row.op]) &&
               method.node_handles.contains({instruction, row.node})) {
      own = method.node_handles.at({instruction, row.node});
    }
    const bool is_known = !own.empty() && method.origins.contains(own[0]);
    const Origin origin = is_known ? common_origin(method, own) : of_instruction;
    row.module = origin.module;
    row.source = origin.source;
  }
}

std::string only_method_like(const executorch::EtRecord& record, const OpTable& table) {
  std::vector<std::string> names;
  for (const auto& [name, method] : record.methods) {
    if (unlike(method, table).empty()) names.push_back(name);
  }
  return names.size() == 1 ? names[0] : "";
}

}  // namespace modelwhy
