#pragma once

#include <string_view>

#include "base/limits.h"
#include "ir/tensor_type.h"

// What a Core ML file may ask for, beside base/limits.h. docs/guarantees.md states the main ones.
namespace modelwhy::coreml {

// Of functions, their inputs and outputs, the shapes that one lists, and stages. A decoder
// that takes each layer's cache has some 200 inputs, and Core ML takes 128 shapes.
constexpr uint64_t kLongestList = 4096;
// Each argument of an op is a `const` of its own.
constexpr uint64_t kMostConstants = 4 * kMostModelOps;

// For counts that are taken on the way, where reading on to learn the total would be the harm.
void require_at_most(uint64_t count, uint64_t limit, std::string_view what);
void require_shallow(int depth, std::string_view what);

// The count of elements if no axis were empty, which is what a loop over the axes may cost.
int64_t extent_of(Ints shape);
// Fails unless the rank and sizes are such that the shape rules cannot overflow on them.
void require_possible(const Ints& shape);

}  // namespace modelwhy::coreml
