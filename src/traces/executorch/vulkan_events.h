#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "traces/executorch/alignment.h"
#include "traces/executorch/series.h"

namespace modelwhy::executorch {

struct VulkanEvent {
  enum class Role : uint8_t {
    Shader,  // of an op
    CopyIn,  // by the CPU or by a shader
    CopyOut,
    Wait,        // for the GPU, beyond the time of its shaders; or resizing
    AllShaders,  // where they were not timed one by one
  };

  Role role = Role::Shader;
  std::string_view shader;        // "conv2d_pw_float", or a name for what the CPU did
  std::string_view op;            // "aten.convolution.default"
  std::optional<int64_t> number;  // rises by one with each op
};

// Whether the event is one that Vulkan's backend times on the CPU.
inline bool is_vulkan_span(std::string_view name) { return name.starts_with("ETVK_"); }

// Nothing for a name that any delegate might give, as are all those of ExecuTorch 1.0 and earlier.
std::optional<VulkanEvent> vulkan_event_of(std::string_view name);

// Takes out of each span the events that ran within it. Returns the most by which shaders outlast
// their span, as a factor, which is 1 if they fit. They are then scaled to fit.
double count_vulkan_events_once(std::vector<Series>& events);

// The owners of each event among the ops of a Vulkan call. Nothing if the events name ops that are
// not among them in that order.
std::optional<std::vector<Owners>> align_vulkan_events(const std::vector<const Op*>& ops,
                                                       const std::vector<Step::Inner>& events);

}  // namespace modelwhy::executorch
