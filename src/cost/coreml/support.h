#pragma once

#include <string>

#include "cost/coreml/chip.h"
#include "formats/coreml/node.h"
#include "formats/coreml/program.h"

namespace modelwhy::coreml {

// Why the Neural Engine does not take an op.
enum class Cause : uint8_t {
  None,
  OpType,
  Fp32,
  Integers,
  AxisSize,
  Window,  // of a convolution or pool
  InnerSize,
  BlockScales,
  Shape,     // a ranged input away from its default
  Recorded,  // a Mac refused it, and no rule here says why
};

struct Refusal {
  Cause cause = Cause::None;
  std::string text;  // completes "The Neural Engine refuses ..."

  explicit operator bool() const { return cause != Cause::None; }
};

Refusal ane_refusal(const Node& node, const Stage& stage, const Chip& chip);
bool gpu_supports(const Node& node, const Chip& chip);

bool breaks_kernel_limits(const Node& node, const AneLimits& most);

// The kernel of a convolution in steps of its stride, which is what its limits are applied to. They
// were recorded at stride 1, and the patch convolutions of vision transformers are not refused.
Ints folded_kernel(const Node& node);

}  // namespace modelwhy::coreml
