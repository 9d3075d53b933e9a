#pragma once

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// GELU in its tanh form: one node if the runtime has it, or else six.
ValueId approximate_gelu(Rewriter& r, ValueId x);

}  // namespace modelwhy::passes
