#include "analysis/op_rules.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy::analysis {
namespace {

const std::unordered_map<std::string, ShapeRule>& rules_by_type() {
  static const auto by_type = [] {
    std::unordered_map<std::string, ShapeRule> index;
    for (const std::span<const OpRule> rules : {movement_rules(), arithmetic_rules()}) {
      for (const OpRule& rule : rules) {
        for (const std::string& type : split(rule.types, ' ')) index.emplace(type, rule.shapes);
      }
    }
    return index;
  }();
  return by_type;
}

}  // namespace

ShapeRule shape_rule_for(const Op& op) {
  if (op.is_xnnpack()) return node_shapes;
  if (op.kind == Kind::Delegate || op.is_control_flow()) return nullptr;
  if (const auto found = rules_by_type().find(op.type); found != rules_by_type().end())
    return found->second;
  if (op.kind >= Kind::Unary && op.kind <= Kind::Where) return broadcast_all;
  // In place, as in relu_.
  if (op.kind == Kind::Cast || op.kind == Kind::Copy || op.type.ends_with('_')) return like_first;
  return nullptr;
}

Shapes like_first(Operands& operands) {
  return {operands.op().outputs.size(), operands.shape_of(operands.op().inputs.at(0))};
}

// An operand of which only the bound is known does no harm where the others give every axis.
Shapes broadcast_all(Operands& operands) {
  const Graph& graph = operands.graph();
  const auto broadcast = [&](bool with_bounds) {
    Ints shape;
    for (const ValueId input : operands.op().inputs) {
      if (graph[input].is_tensor() && (with_bounds || !graph[input].dynamic))
        shape = broadcast_shape(shape, operands.shape_of(input));
    }
    return shape;
  };
  const Ints exact = broadcast(false);
  const bool is_whole =
      std::ranges::equal(exact, operands.result_bound(),
                         [](int64_t size, int64_t bound) { return size != 1 || bound == 1; });
  return {is_whole ? exact : broadcast(true)};
}

Shapes bounds_only(Operands& /*operands*/) { return {}; }

size_t axis_of(const Ints& shape, int64_t axis) {
  const int64_t rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) throw std::out_of_range("no such axis");
  return axis < 0 ? axis + rank : axis;
}

void require_equal(int64_t size, int64_t wanted) {
  if (size != wanted) fail("needs a size of {} where there is {}", wanted, size);
}

}  // namespace modelwhy::analysis
