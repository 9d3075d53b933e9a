#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "analysis/operands.h"

// How each op carries the axes of its operands to its results.
namespace modelwhy::analysis {

using Shapes = std::vector<Ints>;

// Gives the shapes of the first results; any others keep their bounds. Fails if the operands do
// not fit each other.
using ShapeRule = Shapes (*)(Operands&);

// What is known of a family of kernels.
struct OpRule {
  std::string_view types;  // separated by spaces
  ShapeRule shapes;
};

// Null if the op is not understood.
ShapeRule shape_rule_for(const Op& op);

std::span<const OpRule> movement_rules();
std::span<const OpRule> arithmetic_rules();
Shapes node_shapes(Operands& operands);

Shapes like_first(Operands& operands);
Shapes broadcast_all(Operands& operands);
// For a result whose size depends on data.
Shapes bounds_only(Operands& operands);

// An axis counted from either end, as a position.
size_t axis_of(const Ints& shape, int64_t axis);
// Fails unless two sizes that an op pairs up are equal.
void require_equal(int64_t size, int64_t wanted);

}  // namespace modelwhy::analysis
