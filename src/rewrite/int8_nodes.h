#pragma once

#include <span>

#include "ir/ops/views.h"

// What XNNPACK can do with int8 tensors that have one scale each.
namespace modelwhy::passes {

// XNNPACK refuses a layer if a step of its sums is 256 steps of its result.
constexpr double kCoarsestSums = 255;

// Whether each element of the result is one of the operands', a blend of those, or zero. In int8,
// the operands and the result must then have the same steps.
bool only_picks(const Op& op);

// Whether the node takes int8, with any steps that `takes_steps` admits.
bool has_int8_arithmetic(const Op& node);

// Its fixed-point kernels hold only so large a ratio of scales, and assert that in debug builds
// alone.
bool takes_steps(const Op& node, std::span<const Quantization> operands,
                 const Quantization& result);

// For a range that holds 0.
Quantization int8_steps_for(const Bounds& range);

}  // namespace modelwhy::passes
