#pragma once

#include <optional>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// A node that scales or shifts a tensor by a constant, and keeps its shape.
struct Affine {
  ValueId input = kNoValue;
  ValueId constant = kNoValue;
  bool scales = false;   // else it shifts
  bool inverse = false;  // it divides or subtracts

  // The constant, in single precision, as a factor or a term.
  ValueId amount(Rewriter& r) const;
};

// A fused clamp is the caller's to keep or refuse.
std::optional<Affine> match_affine(const Rewriter& r, const Op& op);

}  // namespace modelwhy::passes
