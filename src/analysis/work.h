#pragma once

#include "ir/graph.h"

namespace modelwhy {

// What one run of an op must do, at the upper bounds of dynamic shapes.
struct Work {
  double flops = 0;  // a multiply-add counts as two
  double bytes = 0;  // read and written; of a copy to or from a GPU, what crosses
};

// For each result. A softmax takes a maximum, subtracts, raises, sums and divides; a norm is alike.
constexpr double kNormFlops = 5;
constexpr double kBilinearFlops = 7;

Work work_of(const Graph& graph, const Op& op);

constexpr bool is_matmul_or_conv(Kind kind) {
  return kind == Kind::Convolution || kind == Kind::Linear || kind == Kind::MatMul;
}

}  // namespace modelwhy
