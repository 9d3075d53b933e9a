#pragma once

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// a [..., m, k] times b [..., k, n], or b [..., n, k] if `b_is_transposed`. A constant matrix
// becomes a FullyConnected's weight, which is packed once rather than on every call.
ValueId matmul(Rewriter& r, ValueId a, ValueId b, bool b_is_transposed = false);

}  // namespace modelwhy::passes
