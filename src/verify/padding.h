#pragma once

#include "device/runner.h"

namespace modelwhy {

// `actual`, with the expected elements in place of zeros that lie in the padding. That is past the
// last position that some input leaves on, along any axis of the mask's length. It goes by the
// inputs alone, and shares nothing with the pass that it checks.
Values with_padding_restored(const Values& inputs, const Values& expected, Values actual);

}  // namespace modelwhy
