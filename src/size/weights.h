#pragma once

#include <string>
#include <vector>

#include "ir/dataflow.h"

namespace modelwhy::size {

// A tensor whose contents stand in a file.
struct Weight {
  Bytes data;
  std::string dtype;          // "f16"
  Ints shape;                 // empty where the file gives none
  std::string name;           // its own, or that of the first op to read it: "#12 embedding"
  std::vector<Bytes> copies;  // the same contents at other places

  size_t repeated_bytes() const { return copies.size() * data.size(); }
};

// The constants of every method of a .pte, once for each value that names them.
std::vector<Weight> weights_of(const Model& model);

// One weight for each contents, with the other places as its copies. The most bytes come first.
// With `by_excerpts`, large weights are not read whole, and may differ elsewhere.
std::vector<Weight> merge_copies(std::vector<Weight> weights, bool by_excerpts = false);

// XNNPACK's own copies of filters and biases, which it lays out for its kernels as a method loads.
// Padding to its tiles is not counted.
struct Packing {
  int64_t bytes = 0;                       // without the weight cache: a copy for each node
  int64_t once_bytes = 0;                  // with it: one for each weight
  std::vector<std::vector<OpId>> repeats;  // by method, the nodes whose filter was packed before

  int64_t repeated_bytes() const { return bytes - once_bytes; }
};

Packing packing_of(const std::vector<const Graph*>& methods);

}  // namespace modelwhy::size
