#pragma once

#include <string>
#include <vector>

#include "ir/dataflow.h"
#include "quantize/precision.h"

namespace modelwhy::quantize {

// A matmul, convolution or embedding that reads a layer's weight.
struct Use {
  size_t method = 0;
  OpId id = kNoOp;
  Op op;  // for a weight that is [out, ...]: so never transposed, and no DepthwiseConv2d

  bool is_lookup() const { return op.is(Aten::Embedding); }
  int64_t groups() const;
};

// A stored float weight with all its uses. They get one precision, so that it is stored once.
struct Layer {
  Value weight;  // [out, ...], and in memory
  std::vector<Use> uses;
  std::vector<Precision> ladder;  // what it may be given, from the coarsest up to Float

  int64_t rows() const { return weight.shape[0]; }
  int64_t width() const { return weight.elements() / rows(); }
  bool may_be(Precision precision) const;
  // Whether only one node reads it, so that factors may be folded into it.
  bool has_one_node() const { return uses.size() == 1 && !uses[0].is_lookup(); }
  // "convolution 3x3 [64,3,3,64]"
  std::string describe() const;
};

// Whether a convolution could keep its input and result in int8, given samples.
bool suits_static_ranges(const Graph& method, const Use& use);

// Moves each Clamp into the node before it, where the runtime would.
void fuse_clamps(Graph& graph);

bool has_layers(const Graph& graph);

// In the order of their first uses, whatever is allowed. `is_calibrated` is by method.
std::vector<Layer> layers_of(const std::vector<Graph>& methods, const Allowed& allowed,
                             const std::vector<bool>& is_calibrated);

}  // namespace modelwhy::quantize
