#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/tensor_type.h"

namespace modelwhy {

// An argument is known only at run time, where a literal was asked for.
struct NotLiteral : Error {
  using Error::Error;
};

// One argument of an op: a literal, a list, or the place of one of the op's inputs or outputs.
struct Attr {
  // clang-format off
  enum class Type : uint8_t {
    None, Bool, Int, Float, Text,
    Input, Output,  // `integer` indexes the op's inputs or outputs
    BoolList, IntList, FloatList, TensorList, OptionalTensorList,
  };
  // clang-format on

  std::string name;  // empty where the format gives only a position
  Type type = Type::None;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Attr> items;

  static Attr of_int(std::string name, int64_t value);
  static Attr of_float(std::string name, double value);
  static Attr of_ints(std::string name, const Ints& values);
  static Attr of_text(std::string name, std::string text);
  static Attr of_slot(Type side, size_t slot);

  bool is_number() const { return type == Type::Bool || type == Type::Int || type == Type::Float; }

  // These fail when the attribute has another type.
  int64_t as_int() const;
  double as_number() const;
  Ints as_ints() const;  // None reads as an empty list
};

}  // namespace modelwhy
