#pragma once

#include <memory>
#include <vector>

#include "quantize/bench.h"
#include "quantize/layers.h"

namespace modelwhy::quantize {

using Assignment = std::vector<Precision>;  // by layer

struct Switch {
  size_t layer = 0;
  Precision precision = Precision::Float;
};

// Calibrates the methods of a model once, and then builds them at any precisions.
class Quantizer {
 public:
  // A method whose bench is null keeps what only samples could show to be safe. The benches must
  // outlive the constructor alone.
  Quantizer(std::vector<Graph> methods, const std::vector<const Bench*>& benches,
            const Allowed& allowed);
  ~Quantizer();

  const std::vector<Layer>& layers() const;
  const Graph& method(size_t index) const;

  // Without static layers that have no static neighbour, which would only add rounding.
  Assignment settled(Assignment assignment) const;
  // Op::origin is the op of `method(index)` that each op stands for.
  Graph build(size_t index, const Assignment& assignment) const;
  // `runnable` with one more input for each switch, a float. At 1 that layer alone gives its
  // results at that precision, and at 0 it is as it was.
  Graph with_switches(size_t index, Graph runnable, const std::vector<Switch>& switches) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace modelwhy::quantize
