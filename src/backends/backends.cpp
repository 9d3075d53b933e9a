#include "backends/backends.h"

#include <algorithm>
#include <map>

#include "backends/vulkan/nodes.h"
#include "backends/vulkan/reader.h"
#include "base/error.h"
#include "base/text.h"

namespace modelwhy {
namespace {

struct Backend {
  std::string_view id;
  std::string_view name;
  std::string_view nature;  // follows its name
};

// From the sources of each in ExecuTorch 1.6. MPS is of earlier releases.
constexpr Backend kBackends[] = {
    {"CoreAIBackend", "Core AI",
     "runs an .aimodel, stored in the file's named data, with Apple's Core AI framework"},
    {"CpuBackend", "the CPU delegate",
     "runs a float32 graph on the CPU, with kernels that its runtime chooses; it is not XNNPACK's "
     "delegate"},
    {"CudaBackend", "CUDA", "runs code that AOTInductor compiled for an NVIDIA GPU"},
    {"EnnBackend", "Samsung ENN", "runs a graph that was compiled for an Exynos NPU"},
    {"EthosUBackend", "Arm Ethos-U", "runs commands that Vela compiled for an Ethos-U NPU"},
    {"MLXBackend", "MLX", "runs a graph on the GPU of Apple silicon"},
    {"MPSBackend", "MPS", "runs a graph on an Apple GPU, with Metal Performance Shaders"},
    {"MetalBackend", "Metal", "runs code that AOTInductor compiled for an Apple GPU"},
    {"NativeBackend", "the native delegate",
     "runs a graph in ExecuTorch's portable native runtime"},
    {"NeuropilotBackend", "MediaTek NeuroPilot",
     "runs a graph that was compiled for a MediaTek NPU"},
    {"NeutronBackend", "NXP Neutron", "runs a graph that was compiled for an eIQ Neutron NPU"},
    {"OpenvinoBackend", "OpenVINO", "runs a graph on an Intel CPU, GPU or NPU"},
    {"QnnBackend", "Qualcomm QNN",
     "runs a graph that was compiled for a Snapdragon, as a rule for its Hexagon NPU"},
    {"TOSABackend", "Arm TOSA", "holds a graph for Arm's compilers and its reference model"},
    {"VgfBackend", "Arm VGF", "runs a graph through Arm's ML extensions for Vulkan"},
    {"VulkanBackend", "Vulkan", "runs compute shaders on a GPU, mostly on Android"},
};

const Backend* find_backend(std::string_view id) {
  const auto* found = std::ranges::find(kBackends, id, &Backend::id);
  return found != std::end(kBackends) ? found : nullptr;
}

struct Count {
  size_t count = 0;
  double bytes = 0;

  void add(int64_t more) {
    ++count;
    bytes += static_cast<double>(more);
  }
  std::string of(std::string_view noun) const {
    return fmt::format("{} ({})", count_of(count, noun), format_bytes(bytes));
  }
};

std::string vulkan_remark(const Graph& method, size_t calls) {
  size_t nodes = 0;
  Count up;
  Count down;
  Count layouts;
  for (const Op& op : method.ops) {
    nodes += vulkan::is_node(op) ? 1 : 0;
    if (vulkan::changes_layout(op)) layouts.add(method[op.outputs.at(0)].bytes());
    if (vulkan::is_transfer(op))
      (op.type == vulkan::kCopyToGpu ? up : down).add(vulkan::transferred_bytes(method, op));
  }
  return fmt::format(
      "Vulkan runs {} on the GPU, in {}. Each run copies {} to the GPU and {} back{}.",
      count_of(nodes, "node"), count_of(calls, "delegate call"), up.of("tensor"), down.of("tensor"),
      layouts.count == 0 ? "" : ", and changes the layout of " + layouts.of("tensor"));
}

}  // namespace

Model open_backends(Model model) {
  std::vector<Bytes> data_files;
  for (const std::string& path : model.data_paths)
    data_files.push_back(within(path, [&] { return Bytes::map_file(path); }));
  return open_backends(std::move(model), data_files);
}

Model open_backends(Model model, const std::vector<Bytes>& data_files) {
  executorch::NamedData external;
  for (const Bytes& file : data_files) external.merge(executorch::read_ptd(file));
  vulkan::read_calls(model, external);
  return model;
}

std::string backend_name(const std::string& id) {
  const Backend* backend = find_backend(id);
  return backend != nullptr ? std::string(backend->name) : id;
}

std::string describe_backend(const std::string& id) {
  const Backend* backend = find_backend(id);
  return backend != nullptr ? fmt::format("{} is {}, which {}.", id, backend->name, backend->nature)
                            : "";
}

void require_bundled_backends(const Graph& method) {
  for (const Op& op : method.ops) {
    if ((op.kind == Kind::Delegate || vulkan::is_node(op)) && find_backend(op.backend) != nullptr)
      fail(
          "was not run, since modelwhy's own runner lacks {} ({}); an ETDump from the device gives "
          "its times",
          backend_name(op.backend), op.backend);
  }
}

std::vector<std::string> backend_remarks(const Graph& method) {
  std::vector<std::string> remarks;
  if (const size_t calls = vulkan::calls_in(method).size(); calls > 0)
    remarks.push_back(vulkan_remark(method, calls));
  std::map<std::string, size_t> closed;
  for (const Op& op : method.ops) {
    if (op.kind == Kind::Delegate) ++closed[op.backend];
  }
  // These are read, or have a remark of their own.
  for (const char* id : {"XnnpackBackend", "CoreMLBackend", "VulkanBackend"}) closed.erase(id);
  for (const auto& [id, calls] : closed) {
    const std::string nature = describe_backend(id);
    remarks.push_back(fmt::format(
        "{} modelwhy sees the tensors that enter and leave its {}, but not the ops, time or memory "
        "inside, and its own runner lacks this backend.",
        nature.empty() ? id + " is not a backend of ExecuTorch 1.6." : nature,
        count_of(calls, "call")));
  }
  return remarks;
}

}  // namespace modelwhy
