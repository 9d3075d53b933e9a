#include "passes/tidy.h"

#include <algorithm>

#include "graph/dataflow.h"

namespace modelwhy::passes {
namespace {

void simplify_views(Graph& graph, const Dataflow& flow) {
  std::map<ValueId, ValueId> same;
  std::map<ValueId, ValueId> viewed;  // the source of each static view
  std::vector<Op> kept;
  kept.reserve(graph.ops.size());
  for (Op& op : graph.ops) {
    if (op.kind == Kind::View && op.attrs.empty()) {
      ValueId& input = op.inputs[0];
      Value& output = graph[op.outputs[0]];
      if (same.contains(input)) input = same.at(input);
      if (viewed.contains(input) && !output.dynamic) input = viewed.at(input);
      const Value& source = graph[input];
      if (source.same_type(output)) {
        same[op.outputs[0]] = input;
        continue;
      }
      if (source.is_constant() && !source.quantization && !flow.is_returned(op.outputs[0])) {
        output.storage = Storage::Constant;
        output.data = source.data;
        output.dynamic = false;
        output.planned = true;
        continue;
      }
      if (!source.dynamic && !output.dynamic) viewed[op.outputs[0]] = input;
    }
    kept.push_back(std::move(op));
  }
  graph.ops = std::move(kept);
  substitute(graph, same);
}

void remove_unused(Graph& graph, const Dataflow& flow) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  std::vector<Op> kept;
  kept.reserve(graph.ops.size());
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    const bool is_read =
        std::ranges::any_of(op->outputs, [&](ValueId output) { return needed[output]; });
    if (!is_read && !op->outputs.empty() && !flow.has_effects(*op)) continue;
    for (const ValueId input : op->inputs) needed[input] = true;
    for (const ValueId output : op->outputs) {
      if (graph[output].overwrites != kNoValue) needed[graph[output].overwrites] = true;
    }
    kept.push_back(std::move(*op));
  }
  std::ranges::reverse(kept);
  graph.ops = std::move(kept);
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id] && graph.values[id].is_constant()) graph.values[id].data = {};
  }
}

}  // namespace

void substitute(Graph& graph, const std::map<ValueId, ValueId>& replacements) {
  if (replacements.empty()) return;
  const auto update = [&](ValueId& value) {
    if (const auto found = replacements.find(value); found != replacements.end())
      value = found->second;
  };
  for (Op& op : graph.ops) {
    std::ranges::for_each(op.inputs, update);
    for (const ValueId output : op.outputs) update(graph[output].overwrites);
  }
  std::ranges::for_each(graph.outputs, update);
}

void tidy(Graph& graph) {
  const Dataflow flow(graph);
  simplify_views(graph, flow);
  remove_unused(graph, flow);  // which asks only what an op itself tells
}

}  // namespace modelwhy::passes
