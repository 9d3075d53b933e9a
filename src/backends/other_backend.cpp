#include "backends/other_backend.h"

#include "backends/vulkan/nodes.h"
#include "formats/executorch/release.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {

std::string other_backend(const Graph& graph) {
  std::string backend;
  for (const Op& op : graph.ops) {
    if (op.is_xnnpack() || op.backend == kXnnpackBackend) return "";
    if (op.kind == Kind::Delegate) backend = op.backend;
    if (vulkan::is_in_call(op)) backend = vulkan::kDevice;
    // These backends are libraries of kernels, and make no delegate.
    if (op.name.starts_with("cortex_m::")) backend = "Cortex-M";
    if (op.name.starts_with("cadence::")) backend = "Cadence";
  }
  return backend;
}

std::string other_backend(const Model& model) {
  if (xnnpack_release(model) >= 0) return "";
  for (const Graph& graph : model.methods) {
    if (std::string backend = other_backend(graph); !backend.empty()) return backend;
  }
  return "";
}

}  // namespace modelwhy::executorch
