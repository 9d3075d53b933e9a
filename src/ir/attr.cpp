#include "ir/attr.h"

#include "base/error.h"

namespace modelwhy {

Attr Attr::of_int(std::string name, int64_t value) {
  return {.name = std::move(name), .type = Type::Int, .integer = value};
}

Attr Attr::of_float(std::string name, double value) {
  return {.name = std::move(name), .type = Type::Float, .real = value};
}

Attr Attr::of_ints(std::string name, const Ints& values) {
  Attr list{.name = std::move(name), .type = Type::IntList};
  for (const int64_t value : values) list.items.push_back(of_int("", value));
  return list;
}

Attr Attr::of_text(std::string name, std::string text) {
  return {.name = std::move(name), .type = Type::Text, .text = std::move(text)};
}

Attr Attr::of_slot(Type side, size_t slot) {
  return {.type = side, .integer = static_cast<int64_t>(slot)};
}

int64_t Attr::as_int() const {
  if (type == Type::Input) throw NotLiteral(fmt::format("argument '{}' is not a literal", name));
  if (type != Type::Int && type != Type::Bool) fail("argument '{}' is not an integer", name);
  return integer;
}

double Attr::as_number() const {
  return type == Type::Float ? real : static_cast<double>(as_int());
}

Ints Attr::as_ints() const {
  if (type != Type::IntList && type != Type::None) fail("argument '{}' is not a list", name);
  Ints values;
  for (const Attr& item : items) values.push_back(item.as_int());
  return values;
}

}  // namespace modelwhy
