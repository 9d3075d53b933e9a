#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace modelwhy::analysis {

// A scalar: `known`, plus the value `unknown` if there is one. So a slice from a position that
// comes with the data, to that position plus the length, has a known size.
struct Number {
  double known = 0;
  ValueId unknown = kNoValue;

  bool is_known() const { return unknown == kNoValue; }
};

// What `value` holds, or else the unknown `id`.
Number number_in(const Value& value, ValueId id);

// What a rule sees of an op. Arguments go by their position in the kernel's schema, and shapes are
// logical, or for XNNPACK in memory order. An argument of another type throws std::logic_error.
class Operands {
 public:
  Operands(const Graph& declared, const Graph& sized, const std::vector<Number>& numbers,
           const Op& op)
      : declared_(declared), sized_(sized), numbers_(numbers), op_(op) {}

  const Op& op() const { return op_; }
  const Graph& graph() const { return sized_; }
  bool has(size_t position) const;
  // As the file has it, with each axis at its bound.
  Ints bound_of(ValueId value) const { return in_rule_order(declared_[value]); }
  Ints result_bound() const { return bound_of(op_.outputs.at(0)); }

  ValueId tensor(size_t position) const { return value_of(op_.attrs.at(position)); }
  ValueId value_of(const Attr& argument) const;
  Ints shape(size_t position) { return shape_of(tensor(position)); }
  Ints shape_of(ValueId value);

  Number number(size_t position) const { return number_of(op_.attrs.at(position)); }
  int64_t integer(size_t position);
  // A list, a single integer or none. One item stands for all `count`, and none for `otherwise`.
  Ints integers(size_t position, size_t count = 0, int64_t otherwise = 0);
  // A list with the size of each axis of the result. The bound stands in for one that is not known.
  Ints sizes(size_t position);

  // False once the rule has read a bound in place of a shape; its result is then a bound too.
  bool are_exact() const { return are_exact_; }
  void give_bound() { are_exact_ = false; }

 private:
  Ints in_rule_order(const Value& value) const;
  Number number_of(const Attr& argument) const;
  int64_t integer_of(const Attr& argument);

  const Graph& declared_;
  const Graph& sized_;
  const std::vector<Number>& numbers_;
  const Op& op_;
  bool are_exact_ = true;
};

// Within the range of a tensor's size, so that sums and products of two do not overflow.
int64_t as_size(double number);

}  // namespace modelwhy::analysis
