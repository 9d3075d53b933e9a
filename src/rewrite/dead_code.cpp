#include "rewrite/dead_code.h"

#include <algorithm>
#include <numeric>

namespace modelwhy::passes {
namespace {

// For each value, the one that takes its place.
class Renaming {
 public:
  explicit Renaming(const Graph& graph) : names_(graph.values.size()) {
    std::iota(names_.begin(), names_.end(), 0);
  }
  ValueId& operator[](ValueId value) { return names_.at(value); }

  void apply_to(Graph& graph) {
    for (Op& op : graph.ops) {
      for (ValueId& input : op.inputs) input = names_[input];
    }
    for (Value& value : graph.values) {
      if (value.memory.overwrites != kNoValue)
        value.memory.overwrites = names_[value.memory.overwrites];
    }
    for (ValueId& output : graph.outputs) output = names_[output];
  }

 private:
  std::vector<ValueId> names_;
};

// Marks the views that have become needless in `dropped`.
void simplify_views(Graph& graph, const Dataflow& flow, std::vector<bool>& dropped) {
  Renaming same(graph);
  Renaming viewed(graph);  // the source of each static view
  bool is_renamed = false;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    Op& op = graph.ops[id];
    if (op.kind != Kind::View || !op.attrs.empty()) continue;
    ValueId& input = op.inputs[0];
    Value& output = graph[op.outputs[0]];
    input = output.dynamic ? same[input] : viewed[same[input]];
    const Value& source = graph[input];
    if (source.same_type(output)) {
      same[op.outputs[0]] = input;
      dropped[id] = is_renamed = true;
    } else if (source.is_constant() && !source.quantization && !flow.is_returned(op.outputs[0])) {
      output.storage = Storage::Constant;
      output.data = source.data;
      output.marks.is_shared = source.marks.is_shared;
      output.marks.expanded = source.marks.expanded;
      output.dynamic = false;
      output.memory.planned = true;
      dropped[id] = true;
    } else if (!source.dynamic && !output.dynamic) {
      viewed[op.outputs[0]] = input;
    }
  }
  if (is_renamed) same.apply_to(graph);
}

// Marks the ops that nothing needs in `dropped`, and returns which values the others need.
std::vector<bool> find_needed(const Graph& graph, const Dataflow& flow,
                              std::vector<bool>& dropped) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  for (size_t id = graph.ops.size(); id-- > 0;) {
    const Op& op = graph.ops[id];
    const bool has_effects = flow.has_effects(op);
    if (!has_effects && !op.outputs.empty() &&
        std::ranges::none_of(op.outputs, [&](ValueId output) { return needed[output]; }))
      dropped[id] = true;
    if (dropped[id]) continue;
    for (const ValueId input : op.inputs) needed[input] = true;
    for (const ValueId output : op.outputs) {
      if (has_effects && graph[output].memory.overwrites != kNoValue)
        needed[graph[output].memory.overwrites] = true;
    }
  }
  return needed;
}

}  // namespace

void substitute(Graph& graph, const std::map<ValueId, ValueId>& replacements) {
  if (replacements.empty()) return;
  Renaming renaming(graph);
  for (const auto& [old, value] : replacements) renaming[old] = value;
  renaming.apply_to(graph);
}

void remove_dead_code(Graph& graph) { remove_dead_code(graph, Dataflow(graph)); }

void remove_dead_code(Graph& graph, const Dataflow& flow) {
  std::vector<bool> dropped(graph.ops.size());
  simplify_views(graph, flow, dropped);
  const std::vector<bool> needed = find_needed(graph, flow, dropped);
  std::erase_if(graph.ops, [&](const Op& op) { return dropped[&op - graph.ops.data()]; });
  for (size_t id = 0; Value & value : graph.values) {
    if (!needed[id++] && value.is_constant()) value.data = {};
  }
}

}  // namespace modelwhy::passes
