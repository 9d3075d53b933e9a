#pragma once

#include <array>
#include <string>

#include "ir/dataflow.h"

namespace modelwhy::vulkan {

// The options of the partitioner that decide what it takes. Each call carries them.
struct PartitionerOptions {
  std::array<int64_t, 3> texture_limits = {16384, 16384, 2048};
  bool needs_resizing = false;  // require_dynamic_shapes
  bool skips_bools = false;
  bool narrows_64_bits = true;
};

struct Refusal {
  std::string reason;  // "it has a tensor of more than 4 axes"; empty if Vulkan could take the op
  std::string remedy;  // a sentence; empty if none is known
};

// Why the exporter's Vulkan partitioner left ops on the CPU. The file does not record this; it is
// worked out from the partitioner's rules in ExecuTorch 1.6.
class Refusals {
 public:
  Refusals(const Graph& graph, const Dataflow& flow);

  // Whether the method has a Vulkan call at all, read or not.
  bool apply() const { return apply_; }
  // For a kernel or an XNNPACK node. An op that no rule refuses is said to have been kept back.
  Refusal of(const Op& op) const;
  bool could_take(const Op& op) const { return op.is_kernel() && by_rule(op).reason.empty(); }

 private:
  Refusal by_rule(const Op& op) const;

  const Graph& graph_;
  const Dataflow& flow_;
  PartitionerOptions options_;
  bool apply_ = false;
};

}  // namespace modelwhy::vulkan
