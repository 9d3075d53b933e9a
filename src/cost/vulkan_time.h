#pragma once

#include "ir/graph.h"

// Times on a phone's GPU, predicted from a few rates. No GPU was timed to check them.
namespace modelwhy {

// To hand a call's commands to the GPU and hear that they are done. An assumption.
constexpr double kVulkanWaitMs = 0.25;
// A finding's severity must hold on a GPU that is this many times slower than predicted.
constexpr double kVulkanDoubt = 3;

// Of a Vulkan node, or of a copy to or from the GPU.
double vulkan_op_ms(const Graph& graph, const Op& op);

}  // namespace modelwhy
