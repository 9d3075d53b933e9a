#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/value.h"

namespace modelwhy {

// One method or function, in single-assignment form, with its ops in program order.
struct Graph {
  std::string name;
  std::deque<Value> values;  // a deque, so that adding a value keeps references valid
  std::vector<Op> ops;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  Ints arena_bytes;                             // the file's own memory plan
  std::map<std::string, std::string> metadata;  // carried to the writer unchanged
  std::string rewrite_obstacle;                 // why the graph cannot be written back, if so

  Value& operator[](ValueId id) { return values.at(id); }
  const Value& operator[](ValueId id) const { return values.at(id); }

  ValueId add(Value value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size() - 1);
  }

  // "forward(f32[1,80,64])"
  std::string signature() const;
};

struct Model {
  std::string path;
  std::vector<std::string> data_paths;
  std::string format;  // "ExecuTorch"
  uint64_t file_bytes = 0;
  std::vector<Graph> methods;

  std::map<std::string, Bytes> named_data;  // what opaque delegates may load by name
  std::vector<std::string> missing_data;    // keys of weights in files that were not given
  std::vector<std::string> remarks;         // what could not be read in full

  // With an empty name: "forward", or else the method with the most ops.
  const Graph& method(const std::string& name) const;
  size_t method_index(const std::string& name) const { return &method(name) - methods.data(); }
};

// Fails if a value is read before it is assigned, or assigned twice, or a view changes the size.
void verify(const Graph& graph);

}  // namespace modelwhy
