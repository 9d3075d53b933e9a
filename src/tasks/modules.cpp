#include "tasks/modules.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "executorch/xnn_reader.h"
#include "graph/repeats.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

using executorch::MethodOrigins;
using executorch::Origin;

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
    same += method.origins.at(handles->second[0]).target == row.type ? 1 : 0;
  }
  if (2 * same >= named) return "";
  return fmt::format("{} of {} have the same name", same, count_of(named, "kernel"));
}

const MethodOrigins& method_in(const executorch::EtRecord& record, const Overview& overview,
                               const OpTable& table) {
  if (!table.rows.empty() && table.rows[0].instruction < 0)
    fail("{}: the Inspector's table has no instruction numbers to join it by; give the .pte too",
         record.path);
  std::string cause = fmt::format("it has no method '{}'", overview.method);
  for (const auto& [name, method] : record.methods) {
    if (!overview.method.empty() && name != overview.method) continue;
    cause = unlike(method, table);
    if (cause.empty()) return method;
  }
  fail("{}: is not the ETRecord of {}: {}", record.path, overview.path, cause);
}

// What several nodes have in common: the module around them all, and their line if they share it.
Origin common_origin(const MethodOrigins& method, const std::vector<int64_t>& handles) {
  std::optional<Origin> common;
  for (const int64_t handle : handles) {
    const auto found = method.origins.find(handle);
    if (found == method.origins.end()) continue;
    if (!common) common = found->second;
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
  if (!subject.etrecord) return name_repeats(table);
  const MethodOrigins& method = method_in(*subject.etrecord, overview, table);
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
    const auto own = row.node >= 0 && row.node < std::ssize(node_handles)
                         ? method.origins.find(node_handles[row.node])
                         : method.origins.end();
    const Origin& origin = own == method.origins.end() ? of_instruction : own->second;
    row.module = origin.module;
    row.source = origin.source;
  }
}

}  // namespace modelwhy
