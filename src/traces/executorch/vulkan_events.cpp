// A call of Vulkan's backend (VulkanBackend.cpp) logs, in this order:
//
//   ETVK_COPY_INPUTS, ETVK_RESIZE   on the tracer's clock, as are all ETVK_ spans
//   ETVK_COMPUTE_GRAPH_EXECUTE      submits the shaders and waits for them
//   an event for each shader        in nanoseconds on the GPU's clock, which has its own zero
//   ETVK_COPY_OUTPUTS
//   ETVK_EXECUTE                    holds all the others
//
// The spans came with ExecuTorch 1.2. Up to 1.0 a shader's event is named like "gelu_float_7", and
// after that as below. That is not always JSON: it may hold `inf`, and a blit has a bare name.
//
//   {"operator": {"name": "aten.gelu.default", "args": [...]}, "kernel_name": "gelu_float",
//    "operator_id": 5, "dispatch_id": 7}
//
// A shader that copies an input or an output names whichever operator was built before it.

#include "traces/executorch/vulkan_events.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <numeric>
#include <span>

#include "backends/vulkan/nodes.h"

namespace modelwhy::executorch {
namespace {

using Role = VulkanEvent::Role;

constexpr std::string_view kWholeSpan = "ETVK_EXECUTE";
constexpr std::string_view kGpuSpan = "ETVK_COMPUTE_GRAPH_EXECUTE";
constexpr std::string_view kRestOfGpuSpan = "ETVK_COMPUTE_GRAPH_EXECUTE less its shaders";

std::string_view text_after(std::string_view name, std::string_view key, char end) {
  const size_t at = name.find(key);
  if (at == std::string_view::npos) return {};
  name.remove_prefix(at + key.size());
  return name.substr(0, name.find(end));
}

Role role_of_shader(std::string_view shader) {
  if (shader.starts_with("nchw_to_")) return Role::CopyIn;
  return shader.find("_to_nchw") == std::string_view::npos ? Role::Shader : Role::CopyOut;
}

double count_call_once(std::span<Series> events) {
  const auto span = std::ranges::find(events, kGpuSpan, &Series::name);
  if (span == events.end()) return 1;
  const auto total_of = [](const Series& event) {
    return std::accumulate(event.ms.begin(), event.ms.end(), 0.0);
  };
  double shaders_ms = 0;
  for (const Series& event : events) shaders_ms += is_vulkan_span(event.name) ? 0 : total_of(event);
  if (shaders_ms == 0 || total_of(*span) == 0) return 1;
  const double excess = std::max(shaders_ms / total_of(*span), 1.0);
  for (Series& event : events) {
    if (is_vulkan_span(event.name)) continue;
    event.scale(1 / excess);
    span->take_out(event);
  }
  span->name = kRestOfGpuSpan;
  return excess;
}

// The numbers of the ops give the distance from one node to the next. They count through all the
// graphs of a process, so the names have the last word.
std::optional<std::vector<int>> align_by_ops(const std::vector<const Op*>& nodes,
                                             const std::vector<VulkanEvent>& events) {
  std::vector<int> owners;
  int64_t place = -1;
  std::optional<int64_t> number;
  for (const VulkanEvent& event : events) {
    if (event.role == Role::CopyIn && place < 0 && event.number) number = event.number;
    if (event.role != Role::Shader) continue;
    if (!event.op.empty()) {
      const auto is_its_node = [&](int64_t at) {
        return at >= std::max<int64_t>(place, 0) && at < std::ssize(nodes) &&
               nodes[at]->name == event.op;
      };
      int64_t next = number && event.number ? place + *event.number - *number : -1;
      if (!is_its_node(next)) {
        for (next = place + 1; !is_its_node(next); ++next) {
          if (next >= std::ssize(nodes)) return std::nullopt;
        }
      }
      std::tie(place, number) = std::pair(next, event.number);
    }
    owners.push_back(static_cast<int>(place));
  }
  return owners;
}

// For each shader of an op, the position of its node, or -1.
std::optional<std::vector<int>> nodes_of_shaders(const std::vector<const Op*>& nodes,
                                                 const std::vector<VulkanEvent>& events) {
  std::vector<std::string_view> shaders;
  for (const VulkanEvent& event : events) {
    if (!event.op.empty()) return align_by_ops(nodes, events);
    if (event.role == Role::Shader) shaders.push_back(event.shader);
  }
  return align_shaders(nodes, shaders);
}

}  // namespace

std::optional<VulkanEvent> vulkan_event_of(std::string_view name) {
  if (name == "ETVK_COPY_INPUTS") return VulkanEvent{Role::CopyIn, "staging"};
  if (name == "ETVK_COPY_OUTPUTS") return VulkanEvent{Role::CopyOut, "staging"};
  if (name == "ETVK_RESIZE") return VulkanEvent{Role::Wait, "resize"};
  if (name == kGpuSpan) return VulkanEvent{Role::AllShaders, "all shaders"};
  if (name == kRestOfGpuSpan) return VulkanEvent{Role::Wait, "submit and wait"};
  if (is_vulkan_span(name)) return VulkanEvent{Role::Wait, name};
  if (!name.starts_with('{') || text_after(name, "\"dispatch_id\": ", '}').empty()) return {};
  VulkanEvent event{.shader = text_after(name, R"("kernel_name": ")", '"')};
  if (event.shader.empty()) event.shader = text_after(name, "{", ',');
  event.role = role_of_shader(event.shader);
  if (event.role == Role::Shader) event.op = text_after(name, R"("operator": {"name": ")", '"');
  const std::string_view digits = text_after(name, "\"operator_id\": ", ',');
  if (uint32_t number = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc())
    event.number = number;
  return event;
}

double count_vulkan_events_once(std::vector<Series>& events) {
  std::erase_if(events, [](const Series& event) { return event.name == kWholeSpan; });
  double excess = 1;
  for (auto first = events.begin(); first != events.end();) {
    const auto last = std::find_if_not(first, events.end(), std::mem_fn(&Series::is_delegated));
    excess = std::max(excess, count_call_once({first, last}));
    first = last == events.end() ? last : last + 1;
  }
  return excess;
}

std::optional<std::vector<Owners>> align_vulkan_events(const std::vector<const Op*>& ops,
                                                       const std::vector<Step::Inner>& events) {
  std::vector<VulkanEvent> parsed;
  parsed.reserve(events.size());
  for (const Step::Inner& event : events) {
    parsed.push_back(
        vulkan_event_of(event.name).value_or(VulkanEvent{role_of_shader(event.name), event.name}));
  }
  const auto is_node = [](const Op* op) { return vulkan::is_node(*op); };
  const auto first = std::ranges::find_if(ops, is_node);
  const auto last = std::find_if_not(first, ops.end(), is_node);
  const Owners nodes{static_cast<size_t>(first - ops.begin()),
                     static_cast<size_t>(last - ops.begin())};
  const std::optional<std::vector<int>> places = nodes_of_shaders({first, last}, parsed);
  if (!places) return std::nullopt;
  std::vector<Owners> owners(events.size());
  auto place = places->begin();
  for (size_t i = 0; i < events.size(); ++i) {
    const Role role = parsed[i].role;
    if (role == Role::CopyIn) owners[i] = {0, nodes.first};
    if (role == Role::CopyOut) owners[i] = {nodes.last, ops.size()};
    if (role == Role::AllShaders) owners[i] = nodes;
    if (role != Role::Shader) continue;
    const int node = *place++;
    owners[i] = node < 0 ? nodes : Owners{nodes.first + node, nodes.first + node + 1};
  }
  return owners;
}

}  // namespace modelwhy::executorch
