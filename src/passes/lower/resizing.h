#pragma once

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// What the resizing kernel `op` makes of NHWC images, as nodes. `size` is its height and width.
ValueId resized(Rewriter& r, const Op& op, ValueId images, const Ints& size);

}  // namespace modelwhy::passes
