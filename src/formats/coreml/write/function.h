#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/coreml/program.h"

namespace modelwhy::coreml {

// The argument under which a loop or branch lists the outer values that its blocks name.
constexpr std::string_view kCaptured = "(captured)";

// A function of an ML Program, lifted so that it can be changed and stored back.
//
// The graph has the ops of its outermost block, `const` ones too. An op's `instruction` is its
// place in that block; what the graph does not describe is taken from there. Constants have their
// data, unless the weight file does not give it, and one with no name is written where it is used.
struct Function {
  Graph graph;
  std::vector<Input> inputs;
  int ios_version = 0;
  bool is_frozen = false;  // the model's description must give the shapes of the graph

  ValueId first_new = 0;        // this value and those after it are not from the file
  std::set<std::string> names;  // all that are taken, in inner blocks too

  // Adds `value` under a name that begins with `stem`.
  ValueId add(Value value, const std::string& stem);
  // The same, with its `const` op at the end of `ops`.
  ValueId add_constant(Value value, const std::string& stem, std::vector<Op>& ops);
  // Appends to `ops` a cast of `from` whose output is `to`.
  void add_cast(ValueId from, ValueId to, std::vector<Op>& ops);
};

// Takes `stem`, or `stem` with a number if that is among `names` already.
std::string unique_name(std::set<std::string>& names, const std::string& stem);

// A computed value of the same shape, with no name or data.
Value like(const Value& value, DType dtype);
Value constant_of(DType dtype, Ints shape, Bytes data);
Value text_constant(std::string text);
// What a cast calls the type.
std::string cast_name(DType dtype);

// Fails unless the two compute the same by the same ops, and their constants have the same bits.
void require_same(const Function& expected, const Function& actual);

}  // namespace modelwhy::coreml
