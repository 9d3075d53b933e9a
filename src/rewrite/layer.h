#pragma once

#include <optional>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// To write or add an element takes about as long as this many multiply-adds.
constexpr int64_t kProductsPerElement = 24;

// For working out new weights. It takes about two seconds.
constexpr int64_t kMostProductsToMerge = int64_t{1} << 32;

// A FullyConnected or convolution node with stored weights and a float result.
struct Layer {
  const Op* op = nullptr;
  ValueId input = kNoValue;
  ValueId weight = kNoValue;
  ValueId bias = kNoValue;  // or none

  static std::optional<Layer> of(const Rewriter& r, const Op* op);

  // Whether a changed weight would take the place of the old one, or is too small to matter.
  bool owns_weight(const Rewriter& r) const;
  // Whether it is all fp32, owns its weight, and has none of the round or equal ones that give
  // exact results.
  bool has_trained_floats(const Rewriter& r) const;
  void add_to_bias(Rewriter& r, ValueId terms);
  // A FullyConnected's float weight as [out, in], however it is stored.
  ValueId matrix(Rewriter& r) const;
  // The node again, with the present input, weight and bias. A new weight is [out, in].
  ValueId emit(Rewriter& r) const;
};

// Whether the node is a FullyConnected, or a Conv2d that does the same to each pixel.
bool is_pointwise(const Op& op);

}  // namespace modelwhy::passes
