#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/coreml/device.h"
#include "ir/graph.h"

namespace modelwhy::coreml {

struct SizeRange {
  int64_t low = 0;
  int64_t high = -1;  // negative: no bound

  bool holds(int64_t size) const { return size >= low && (high < 0 || size <= high); }
  bool operator==(const SizeRange&) const = default;
};

// An input as the model declares it. An image has the shape [1, channels, height, width].
struct Input {
  std::string name;
  DType dtype = DType::F32;
  Ints default_shape;  // negative where the file gives no size
  std::vector<Ints> enumerated;
  std::vector<SizeRange> ranges;
  bool is_image = false;
  bool is_state = false;
  size_t position = SIZE_MAX;  // in the model's description, if that was read

  Ints shape;  // the one that is analysed
  ValueId value = kNoValue;

  bool is_enumerated() const { return enumerated.size() > 1; }
  bool is_ranged() const;
  bool is_flexible() const { return is_enumerated() || is_ranged(); }
  // "1x3x32..1024x32..1024", or "1x32, 1x64 or 1x128"
  std::string allowed_shapes() const;
};

enum class Form : uint8_t {
  Program,  // an ML Program, whose tensors have types
  Network,  // a NeuralNetwork, which each device runs at its own precision
  Opaque,   // a stage of a pipeline that holds no layers
};

// What Core ML loads and plans as one model: the file, a stage of a pipeline or a delegate call.
struct Stage {
  Form form = Form::Program;
  size_t first_op = 0;
  size_t end_op = 0;
  std::vector<Input> inputs;
  std::vector<ValueId> outputs;
  bool is_compiled = false;
  int ios_version = 0;            // of a program's op set
  DeviceSet units = kAllDevices;  // only a .pte stores these
};

// One function of a Core ML model. Whatever the format, ops have the types and argument names of
// MIL, the language of ML Programs, and `const` ops are values.
struct Program {
  std::string path;
  std::string format;  // "Core ML package"
  uint64_t file_bytes = 0;
  Graph graph;
  std::vector<Stage> stages;  // in a .pte, the ops outside every stage are ExecuTorch's
  std::vector<std::string> functions;
  std::vector<std::string> remarks;
  std::vector<std::string> warnings;  // of functions that were left out
  bool is_in_pte = false;
  int specification_version = 0;  // the highest that the file names, if any

  // Null for an op of ExecuTorch.
  const Stage* stage_of(size_t op) const;
  bool has(Form form) const;
};

struct ReadOptions {
  std::string function;  // empty: the model's default
  std::map<std::string, Ints> shapes;
  bool with_weights = false;  // otherwise only small constants get their data
};

// "1x3x224x224"
std::string format_shape(const Ints& shape);

}  // namespace modelwhy::coreml
