#include "analysis/operands.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/error.h"

namespace modelwhy::analysis {

Number number_in(const Value& value, ValueId id) {
  if (!value.literal || !value.literal->is_number()) return {.unknown = id};
  return {value.literal->as_number()};
}

int64_t as_size(double number) {
  return std::isnan(number)
             ? 0
             : static_cast<int64_t>(std::clamp<double>(number, -INT32_MAX, INT32_MAX));
}

bool Operands::has(size_t position) const {
  return position < op_.attrs.size() && op_.attrs[position].type != Attr::Type::None &&
         op_.attrs[position].type != Attr::Type::Output;
}

ValueId Operands::value_of(const Attr& argument) const {
  if (argument.type != Attr::Type::Input) throw std::logic_error("not a value");
  return op_.inputs.at(argument.integer);
}

Ints Operands::in_rule_order(const Value& value) const {
  return op_.is_xnnpack() ? value.shape : value.logical_shape();
}

Ints Operands::shape_of(ValueId value) {
  if (sized_[value].dynamic) give_bound();
  return in_rule_order(sized_[value]);
}

Number Operands::number_of(const Attr& argument) const {
  return argument.is_number() ? Number{argument.as_number()} : numbers_.at(value_of(argument));
}

int64_t Operands::integer_of(const Attr& argument) {
  const Number number = number_of(argument);
  if (number.is_known()) return as_size(number.known);
  give_bound();
  fail("an argument depends on data");
}

int64_t Operands::integer(size_t position) { return integer_of(op_.attrs.at(position)); }

Ints Operands::integers(size_t position, size_t count, int64_t otherwise) {
  Ints items;
  if (has(position) && op_.attrs[position].type != Attr::Type::IntList) items = {integer(position)};
  if (has(position)) {
    for (const Attr& item : op_.attrs[position].items) items.push_back(integer_of(item));
  }
  if (items.size() < 2 && count > 0) items.assign(count, items.empty() ? otherwise : +items[0]);
  return items;
}

Ints Operands::sizes(size_t position) {
  const Ints bound = result_bound();
  Ints items;
  for (const Attr& item : op_.attrs.at(position).items) {
    const Number number = number_of(item);
    if (!number.is_known()) give_bound();
    items.push_back(number.is_known() ? as_size(number.known) : bound[items.size()]);
  }
  return items;
}

}  // namespace modelwhy::analysis
