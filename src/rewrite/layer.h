#pragma once

#include <optional>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// To write or add an element takes about as long as this many multiply-adds.
constexpr int64_t kProductsPerElement = 24;

// A FullyConnected or convolution node with stored weights and a float result.
struct Layer {
  const Op* op = nullptr;
  ValueId input = kNoValue;
  ValueId weight = kNoValue;
  ValueId bias = kNoValue;  // or none

  static std::optional<Layer> of(const Rewriter& r, const Op* op);

  // Whether a changed weight would take the place of the old one, or is too small to matter.
  bool owns_weight(const Rewriter& r) const;
  // A FullyConnected's float weight as [out, in], however it is stored.
  ValueId matrix(Rewriter& r) const;
  // The node again, with the present input, weight and bias. A new weight is [out, in].
  ValueId emit(Rewriter& r) const;
};

// Whether the node is a FullyConnected, or a Conv2d that does the same to each pixel.
bool is_pointwise(const Op& op);

}  // namespace modelwhy::passes
