#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "formats/coreml/program.h"

namespace modelwhy::coreml {

// A value of `shape`, in which a negative size marks a free axis.
Value declared_value(std::string name, DType dtype, const Ints& shape);

std::string missing_weights_remark(const std::string& path);

// Adds stages and ops to a Program for the readers, and works out shapes as they come.
class Builder {
 public:
  Builder(Program& program, ReadOptions options)
      : program_(program), options_(std::move(options)) {}

  Graph& graph() { return program_.graph; }
  void remark(const std::string& text);
  void note_specification(int version);
  bool wants_weights() const { return options_.with_weights; }

  // Chooses among the functions of a model, or fails.
  std::string choose_function(const std::vector<std::string>& names, const std::string& usual);
  void set_function(std::string name) { options_.function = std::move(name); }

  // Starts a new scope, with a value for each input of `stage`.
  void begin_stage(Stage stage);
  void end_stage(const std::vector<std::string>& outputs);

  bool has(const std::string& name) const { return scope_.contains(name); }
  ValueId find(const std::string& name) const;
  // A value with a name can be found, until another takes that name.
  ValueId add_value(Value value);

  void add_name(const std::string& name, ValueId value) { scope_[name] = value; }

  // Inferred: outputs that are not `sized` get their shapes from the op's arguments, if they can.
  enum class Shapes : uint8_t { Inferred, AsDeclared };
  void add_op(Op op, std::vector<Value> outputs, Shapes shapes = Shapes::Inferred);

  // Fails if a shape was given for an input that no stage has.
  void finish() const;

 private:
  Ints choose_shape(const Input& input, const Stage& stage);
  void size_outputs(const Op& op);

  Program& program_;
  ReadOptions options_;
  std::unordered_map<std::string, ValueId> scope_;
  std::unordered_map<std::string, ValueId> features_;  // what earlier stages of a pipeline pass on
  uint64_t op_count_ = 0;
  bool has_misfit_ = false;
};

}  // namespace modelwhy::coreml
