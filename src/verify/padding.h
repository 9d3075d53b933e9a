#pragma once

#include "device/runner.h"

namespace modelwhy {

// `actual`, with the expected elements in place of zeros that lie in the padding. That is where
// some input ends in a run of one number, along any axis of that input's length. It shares nothing
// with the pass that it checks, and so cannot tell two axes of one length apart.
Values with_padding_restored(const Values& inputs, const Values& expected, Values actual);

}  // namespace modelwhy
