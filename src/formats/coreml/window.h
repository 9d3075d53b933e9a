#pragma once

#include <vector>

#include "formats/coreml/node.h"

namespace modelwhy::coreml {

// How a convolution or pool moves along one spatial axis.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t before = 0;  // padding
  int64_t after = 0;   // without what ceil_mode adds
  int64_t dilation = 1;
};

// With the padding that `pad_type` means at the shapes of the op's input and output.
std::vector<Window> windows_of(const Node& node);

}  // namespace modelwhy::coreml
