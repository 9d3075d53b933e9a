#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "ir/attr.h"

// MIL, the language of ML Programs, as both its protobuf and its text spell it.
namespace modelwhy::coreml::mil {

struct Type {
  enum class Form : uint8_t { Tensor, State, Text, Other };

  Form form = Form::Tensor;
  DType dtype = DType::F32;
  Ints shape;  // negative where the size is not fixed
};

struct Literal {
  Type type;
  Bytes data;  // of a small tensor that stands in the program
  Attr tree;   // of a string, list, tuple or dictionary; a dictionary is a list of pairs
  std::optional<std::string> blob_path;
  uint64_t blob_offset = 0;
};

struct Binding {
  std::string name;  // empty for a literal
  Literal literal;
};

struct Variable {
  std::string name;
  Type type;
};

struct Block;

struct Operation {
  std::string type;
  std::vector<Variable> outputs;
  std::map<std::string, std::vector<Binding>> arguments;
  std::map<std::string, Literal> attributes;
  std::vector<Block> blocks;
  int line = 0;  // in the text form
};

struct Block {
  std::vector<Variable> inputs;
  std::vector<Operation> operations;
  std::vector<std::string> outputs;
};

struct Function {
  std::string name;
  int ios_version = 0;
  Block body;
  std::map<std::string, Literal> attributes;
  // If set, it hands over the body's ops one at a time, which saves holding thousands at once.
  std::function<void(const std::function<void(const Operation&)>&)> stream_body;
};

}  // namespace modelwhy::coreml::mil
