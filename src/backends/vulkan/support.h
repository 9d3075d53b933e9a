#pragma once

#include <string_view>

#include "ir/tensor_type.h"

namespace modelwhy::vulkan {

// Sets of dtypes.
constexpr unsigned kFloats = 1;  // of 16 or 32 bits
constexpr unsigned kInts = 2;    // of 32 or 64
constexpr unsigned kBools = 4;
constexpr unsigned kOtherTypes = 8;  // 8-bit integers, and doubles

// 0 for one that Vulkan lacks.
unsigned set_of(DType dtype);

constexpr unsigned kAnyRank = 1;       // else at most 4 axes
constexpr unsigned kFixedShape = 2;    // its shader cannot follow a change of size
constexpr unsigned kNeedsTexture = 4;  // with packed channels

// What Vulkan's shaders for an op take.
struct Support {
  unsigned dtypes = 0;
  unsigned traits = 0;
};

// By the name of the kernel that the op becomes on the CPU. Null if Vulkan has no such op.
const Support* support_for(std::string_view kernel);

// A sentence on how to say it with ops that Vulkan has, or "".
std::string_view other_form_of(std::string_view type);

}  // namespace modelwhy::vulkan
