#include "graph/dataflow.h"

#include <algorithm>

namespace modelwhy {

Dataflow::Dataflow(const Graph& graph) : graph_(graph), facts_(graph.values.size()) {
  const auto mark_returned = [&](ValueId value) {
    facts_[value].returned = true;
    facts_[root(value)].escapes = true;
  };
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Op& op = graph.ops[id];
    for (const ValueId input : op.inputs) ++facts_.at(input).uses;
    for (const ValueId output : op.outputs) {
      facts_.at(output).producer = id;
      const ValueId shared = op.kind == Kind::View ? op.inputs.at(0) : graph[output].overwrites;
      if (shared != kNoValue) facts_[output].root = root(shared);
    }
    for (const ValueId mutated : mutated_by(op)) facts_[mutated].mutated = true;
    if (op.kind == Kind::Move) mark_returned(op.inputs.at(0));
  }
  for (const ValueId output : graph.outputs) mark_returned(output);
  for (size_t id = 0; const Value& value : graph.values)
    facts_[id++].mutated |= value.storage == Storage::State;
  list_consumers();
  find_constant_work();
}

void Dataflow::list_consumers() {
  uint32_t end = 0;
  for (Facts& value : facts_) value.first_consumer = end += value.uses;
  consumers_.resize(end);
  for (auto id = static_cast<OpId>(graph_.ops.size()); id-- > 0;) {
    for (const ValueId input : graph_.ops[id].inputs)
      consumers_[--facts_[input].first_consumer] = id;
  }
}

void Dataflow::find_constant_work() {
  for (const Op& op : graph_.ops) {
    const bool constant = is_movable(op) && std::ranges::all_of(op.inputs, [&](ValueId input) {
                            return is_input_independent(input);
                          });
    for (const ValueId output : op.outputs) facts_[output].from_constants = constant;
  }
}

const Dataflow::Facts& Dataflow::facts(ValueId value) const {
  static const Facts kNone;
  return static_cast<size_t>(value) < facts_.size() ? facts_[value] : kNone;
}

ValueId Dataflow::root(ValueId value) const {
  return facts(value).root == kNoValue ? value : facts(value).root;
}

bool Dataflow::has_effects(const Op& op) const {
  return !op.pure || op.is_control_flow() || std::ranges::any_of(op.outputs, [&](ValueId output) {
    return graph_[output].overwrites != kNoValue;
  });
}

bool Dataflow::is_movable(const Op& op) const {
  const auto stable = [&](ValueId value) { return is_stable(value); };
  return !has_effects(op) && std::ranges::all_of(op.inputs, stable) &&
         std::ranges::all_of(op.outputs, stable);
}

std::vector<ValueId> Dataflow::mutated_by(const Op& op) const {
  std::vector<ValueId> roots;
  for (const ValueId output : op.outputs) {
    // What a move names may be written through either name.
    if (graph_[output].overwrites != kNoValue || op.kind == Kind::Move)
      roots.push_back(root(output));
  }
  if (op.pure && op.kind != Kind::Free) return roots;
  for (const ValueId input : op.inputs) {
    const Value& owner = graph_[root(input)];
    if (owner.is_tensor() && !owner.is_constant()) roots.push_back(root(input));
  }
  return roots;
}

const Op* Dataflow::source(ValueId value) const {
  const OpId id = producer(value);
  return id != kNoOp && is_movable(graph_.ops[id]) ? &graph_.ops[id] : nullptr;
}

bool Dataflow::is_input_independent(ValueId value) const {
  return graph_[value].is_constant() || facts(value).from_constants;
}

}  // namespace modelwhy
