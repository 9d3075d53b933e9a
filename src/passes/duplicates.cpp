// Equal constants become one value, and so do the results of equal ops on equal inputs.

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "passes/passes.h"
#include "passes/tidy.h"

namespace modelwhy::passes {
namespace {

bool same_constant(const Value& a, const Value& b, const Options& options) {
  if (!a.same_type(b) || a.inside_delegate != b.inside_delegate || a.data.size() != b.data.size())
    return false;
  if (a.data.data() == b.data.data()) return true;
  return options.dry_run ? excerpts_of(a.data) == excerpts_of(b.data)
                         : a.data.text() == b.data.text();
}

void merge_constants(Graph& graph, const Options& options) {
  constexpr size_t kHashedBytes = 256;  // enough to tell weights apart without reading them all
  std::unordered_map<std::string_view, std::vector<ValueId>> candidates;
  std::map<ValueId, ValueId> same;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const Value& value = graph[id];
    if (!value.is_constant() || value.data.empty()) continue;
    std::vector<ValueId>& similar = candidates[value.data.text().substr(0, kHashedBytes)];
    const auto twin = std::ranges::find_if(
        similar, [&](ValueId other) { return same_constant(value, graph[other], options); });
    if (twin == similar.end()) {
      similar.push_back(id);
    } else {
      same[id] = *twin;
    }
  }
  substitute(graph, same);
}

void append(std::string& key, const Attr& attr) {
  fmt::format_to(std::back_inserter(key), "({} {} {} {} {} {}", attr.name,
                 static_cast<int>(attr.type), attr.integer, attr.real, attr.text.size(), attr.text);
  for (const Attr& item : attr.items) append(key, item);
  key += ')';
}

std::string key_of(const Graph& graph, const Op& op) {
  std::string key = fmt::format("{} {}", op.name, fmt::join(op.inputs, ","));
  for (const Attr& attr : op.attrs) {
    const bool is_default = op.is_xnnpack() && attr.name == "flags" && attr.integer == 0;
    if (!is_default) append(key, attr);
  }
  for (const ValueId output : op.outputs)
    key += fmt::format("{}{}", graph[output].describe(), fmt::join(graph[output].dim_order, ","));
  return key;
}

}  // namespace

size_t merge_duplicates(Graph& graph, const Options& options) {
  merge_constants(graph, options);
  const Dataflow flow(graph);
  std::unordered_map<std::string, const Op*> seen;
  std::map<ValueId, ValueId> same;
  // A result of an op that was looked up may yet gain the readers of a twin.
  std::vector<bool> may_gain(graph.values.size());
  const auto is_read_once = [&](ValueId input) {
    return flow.has_one_use(input) && !may_gain[input];
  };
  size_t count = 0;
  for (Op& op : graph.ops) {
    for (ValueId& input : op.inputs) {
      if (same.contains(input)) input = same.at(input);
    }
    if (op.is_control_flow()) seen.clear();  // a branch may not have run
    if (!flow.is_movable(op) || op.outputs.empty()) continue;
    // Keys are slow to make, and an op that reads a value alone has no twin.
    if (std::ranges::any_of(op.inputs, is_read_once)) continue;
    for (const ValueId output : op.outputs) may_gain[output] = true;
    const Op& first = *seen.try_emplace(key_of(graph, op), &op).first->second;
    const bool can_share =
        &first != &op &&
        std::ranges::equal(first.outputs, op.outputs, [&](ValueId kept, ValueId dropped) {
          return graph[kept].same_quantization(graph[dropped]) &&
                 !flow.shares_returned_memory(dropped);
        });
    if (!can_share) continue;
    for (size_t slot = 0; slot < op.outputs.size(); ++slot)
      same[op.outputs[slot]] = first.outputs[slot];
    if (op.kind != Kind::View) ++count;
  }
  tidy(graph);
  return count;
}

}  // namespace modelwhy::passes
