#include "ir/dataflow.h"

#include <algorithm>
#include <utility>

namespace modelwhy {

const Dataflow::Facts Dataflow::kNoFacts;

Dataflow::Dataflow(const Graph& graph) : graph_(graph) {
  facts_.reserve(graph.values.size());
  for (const Value& value : graph.values) {
    facts_.push_back({.overwrites = value.memory.overwrites,
                      .mutated = value.storage == Storage::State,
                      .from_constants = value.is_constant()});
  }
  follow_memory();
  follow_data();
}

void Dataflow::follow_memory() {
  const auto mark_returned = [&](ValueId value) {
    facts_[value].returned = true;
    facts_[root(value)].escapes = true;
  };
  for (OpId id = 0; const Op& op : graph_.ops) {
    for (const ValueId input : op.inputs) ++facts_.at(input).uses;
    for (const ValueId output : op.outputs) {
      facts_.at(output).producer = id;
      const ValueId shared = op.kind == Kind::View ? op.inputs.at(0) : facts_[output].overwrites;
      if (shared != kNoValue) facts_[output].root = root(shared);
    }
    if (has_effects(op)) {
      for (const ValueId mutated : mutated_by(op)) facts_[mutated].mutated = true;
    }
    if (op.kind == Kind::Move) mark_returned(op.inputs.at(0));
    ++id;
  }
  for (const ValueId output : graph_.outputs) mark_returned(output);
}

void Dataflow::follow_data() {
  uint32_t end = 0;
  for (Facts& value : facts_) {
    value.first_consumer = end;
    end += std::exchange(value.uses, 0);
  }
  consumers_.resize(end);
  for (OpId id = 0; const Op& op : graph_.ops) {
    bool from_constants = true;
    for (const ValueId input : op.inputs) {
      Facts& value = facts_[input];
      consumers_[value.first_consumer + value.uses++] = id;
      from_constants &= value.from_constants;
    }
    if (from_constants && is_movable(op)) {
      for (const ValueId output : op.outputs) facts_[output].from_constants = true;
    }
    ++id;
  }
}

bool Dataflow::has_effects(const Op& op) const {
  return !op.pure || op.is_control_flow() || std::ranges::any_of(op.outputs, [&](ValueId output) {
    return facts(output).overwrites != kNoValue;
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
    if (facts(output).overwrites != kNoValue || op.kind == Kind::Move)
      roots.push_back(root(output));
  }
  if (op.pure && op.kind != Kind::Free) return roots;
  for (const ValueId input : op.inputs) {
    const Value& owner = graph_[root(input)];
    if (owner.is_tensor() && !owner.is_constant()) roots.push_back(root(input));
  }
  return roots;
}

const Op* Dataflow::defining_op(ValueId value) const {
  const OpId id = producer(value);
  return id != kNoOp && is_movable(graph_.ops[id]) ? &graph_.ops[id] : nullptr;
}

bool Dataflow::is_input_independent(ValueId value) const {
  return facts(value).from_constants || graph_[value].is_constant();
}

}  // namespace modelwhy
