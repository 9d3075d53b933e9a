#pragma once

#include "rewrite/facts/uses.h"

// A rewrite that is exact in real arithmetic may still be far off in floats: on whole numbers,
// equal values, denormals or NaNs. The passes ask here whether that can happen at an op.
namespace modelwhy::passes {

// Describes the values that a graph had when this was made, and is worked out on first use.
class Numerics {
 public:
  Numerics(const Graph& graph, const Dataflow& flow) : graph_(graph), flow_(flow) {}

  const Contents& contents(ValueId value) const;
  const Uses& uses(ValueId value) const;

  // Whether a change in the value's last bit could spoil a result that the old file got exactly.
  bool needs_every_bit(ValueId value) const;
  // Whether XNNPACK's own exp, root and the like may compute the value.
  bool may_be_approximate(ValueId value) const;
  // Whether the op may read and write zeros in place of denormals, as XNNPACK does.
  bool may_flush(const Op& op) const;
  // Whether a filter may gain taps of zero, through which a NaN reaches more of its results.
  bool may_pad_with_zeros(const Op& op) const;

 private:
  const std::vector<Contents>& all_contents() const;

  const Graph& graph_;
  const Dataflow& flow_;
  mutable std::vector<Contents> contents_;
  mutable std::vector<Uses> uses_;
};

}  // namespace modelwhy::passes
