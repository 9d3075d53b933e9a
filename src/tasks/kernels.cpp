// Options, functions and targets are those of ExecuTorch's CMakeLists.txt,
// tools/cmake/preset/default.cmake and tools/cmake/Codegen.cmake.

#include "tasks/kernels.h"

#include <algorithm>
#include <map>

#include "backends/backends.h"
#include "base/error.h"
#include "base/text.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "tasks/open.h"

namespace modelwhy {
namespace {

const std::map<std::string_view, std::string_view> kBackendOptions = {
    {"CoreMLBackend", "COREML"},
    {"CudaBackend", "CUDA"},
    {"EnnBackend", "ENN"},
    {"EthosUBackend", "ARM_BAREMETAL"},
    {"MLXBackend", "MLX"},
    {"MPSBackend", "MPS"},
    {"MetalBackend", "METAL"},
    {"NeuropilotBackend", "NEURON"},
    {"NeutronBackend", "NXP_NEUTRON"},
    {"OpenvinoBackend", "OPENVINO"},
    {"QnnBackend", "QNN"},
    {"VgfBackend", "VGF"},
    {"VulkanBackend", "VULKAN"},
    {"XnnpackBackend", "XNNPACK"}};

// What a backend needs that is off by default. The build stops without the tensor extension, and
// MLX links a library that is defined only with the LLM extension.
const std::multimap<std::string_view, std::string_view> kRequiredOptions = {
    {"CUDA", "EXTENSION_TENSOR"},
    {"METAL", "EXTENSION_TENSOR"},
    {"MLX", "EXTENSION_LLM"},
    {"QNN", "EXTENSION_TENSOR"}};

// Room for the prim ops and the whole quantized and LLM libraries, about 60 kernels together.
constexpr size_t kUnselectedKernels = 128;

Library library_of(std::string_view name) {
  if (executorch::is_prim_op(name)) return Library::Prim;
  if (name == "aten::linear.out" || name == "aten::_fft_c2r.out") return Library::Optimized;
  const std::string_view scope = name.substr(0, name.find("::"));
  if (scope == "aten" || scope == "dim_order_ops" || scope == "et_copy") return Library::Portable;
  if (scope == "quantized_decomposed") return Library::Quantized;
  return scope == "llama" ? Library::Llm : Library::Custom;
}

// Any other character could mean something to a shell, to CMake or in YAML.
bool is_plain_name(std::string_view name) {
  return name.find("::") != std::string_view::npos && std::ranges::all_of(name, [](uint8_t c) {
           return std::isalnum(c) != 0 || c == '_' || c == ':' || c == '.';
         });
}

void add_method(const Graph& graph, KernelNeeds& needs,
                std::map<std::string, NeededKernel>& kernels) {
  for (const Op& op : graph.ops) {
    if (op.instruction < 0 || op.is_control_flow()) continue;
    if (op.node >= 0 || op.kind == Kind::Delegate) {
      needs.backends.emplace(op.node >= 0 ? executorch::kXnnpackBackend : op.backend);
      if (op.node <= 0) ++needs.delegate_calls;
      continue;
    }
    NeededKernel& kernel = kernels[op.name];
    kernel.name = op.name;
    kernel.library = library_of(op.name);
    kernel.has_faster_version =
        kernel.library == Library::Portable && executorch::is_optimized_kernel(op);
    ++kernel.calls;
    for (const auto* side : {&op.inputs, &op.outputs}) {
      for (const ValueId id : *side) {
        if (graph[id].is_tensor()) kernel.dtypes.emplace(name_of(graph[id].dtype));
      }
    }
  }
}

std::string names_from(const KernelNeeds& needs, Library library) {
  std::vector<std::string> names;
  for (const NeededKernel& kernel : needs.kernels) {
    if (kernel.library == library) names.push_back(kernel.name);
  }
  return join(names, ", ");
}

bool uses(const KernelNeeds& needs, Library library) {
  return std::ranges::count(needs.kernels, library, &NeededKernel::library) > 0;
}

bool wants_optimized(const KernelNeeds& needs) {
  return uses(needs, Library::Optimized) || uses(needs, Library::Llm) ||
         std::ranges::any_of(needs.kernels, &NeededKernel::has_faster_version);
}

std::vector<std::string> cmake_flags(const KernelNeeds& needs) {
  std::vector<std::string> flags;
  const auto build = [&](std::string_view part) {
    const std::string flag = fmt::format("-DEXECUTORCH_BUILD_{}=ON", part);
    if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
  };
  for (const std::string& backend : needs.backends) {
    if (!kBackendOptions.contains(backend)) continue;
    build(kBackendOptions.at(backend));
    const auto [first, last] = kRequiredOptions.equal_range(kBackendOptions.at(backend));
    for (auto required = first; required != last; ++required) build(required->second);
  }
  if (wants_optimized(needs)) build("KERNELS_OPTIMIZED");
  if (uses(needs, Library::Quantized)) build("KERNELS_QUANTIZED");
  if (uses(needs, Library::Llm)) build("KERNELS_LLM");
  // The build sizes its registry for the list alone, and a library linked whole would overflow it.
  if (uses(needs, Library::Quantized) || uses(needs, Library::Llm))
    flags.push_back(fmt::format("-DMAX_KERNEL_NUM={}", needs.selected.size() + kUnselectedKernels));
  if (!needs.selected.empty())
    flags.push_back("-DEXECUTORCH_SELECT_OPS_LIST=" + join(needs.selected, ","));
  return flags;
}

std::string cmake_code(const KernelNeeds& needs) {
  if (needs.selected.empty()) return "";
  std::string code = "include(${EXECUTORCH_ROOT}/tools/cmake/Codegen.cmake)\n";
  std::string functions = "${EXECUTORCH_ROOT}/kernels/portable/functions.yaml";
  if (wants_optimized(needs)) {
    code += fmt::format(
        "merge_yaml(FUNCTIONS_YAML ${{EXECUTORCH_ROOT}}/kernels/optimized/optimized.yaml\n"
        "  FALLBACK_YAML {}\n  OUTPUT_DIR ${{CMAKE_CURRENT_BINARY_DIR}})\n",
        functions);
    functions = "${CMAKE_CURRENT_BINARY_DIR}/merged.yaml";
  }
  return code + fmt::format(
                    "gen_selected_ops(LIB_NAME model_ops\n  ROOT_OPS \"{}\")\n"
                    "generate_bindings_for_kernels(LIB_NAME model_ops\n  FUNCTIONS_YAML {})\n"
                    "gen_operators_lib(LIB_NAME model_ops\n"
                    "  KERNEL_LIBS {}portable_kernels DEPS executorch_core)\n",
                    join(needs.selected, ","), functions,
                    wants_optimized(needs) ? "optimized_kernels " : "");
}

std::vector<std::string> notes_on(const KernelNeeds& needs) {
  constexpr std::pair<Library, std::string_view> kLibraryNotes[] = {
      {Library::Prim, "Prim ops are in every runtime, and need no selection"},
      {Library::Optimized, "Only the optimized library has a kernel for"},
      {Library::Quantized, "Link quantized_ops_lib too, which the list does not trim, for"},
      {Library::Llm, "Link custom_ops, the LLM library, which the list does not trim, for"},
      {Library::Custom, "The app must register kernels of its own, and set MAX_KERNEL_NUM, for"}};
  std::vector<std::string> notes;
  if (needs.delegate_calls > 0) {
    notes.push_back(
        fmt::format("Delegated ops need no kernel: the backend runs all that is inside the {}.",
                    count_of(needs.delegate_calls, "delegate call")));
  }
  for (const std::string& backend : needs.backends) {
    if (std::string text = describe_backend(backend); !text.empty())
      notes.push_back(std::move(text));
    if (!kBackendOptions.contains(backend))
      notes.push_back(fmt::format("No CMake option is known for the backend {}.", backend));
  }
  for (const auto& [library, text] : kLibraryNotes) {
    if (uses(needs, library))
      notes.push_back(fmt::format("{}: {}.", text, names_from(needs, library)));
  }
  for (const NeededKernel& kernel : needs.kernels) {
    if (!is_plain_name(kernel.name))
      notes.push_back(fmt::format("'{}' is no valid name, and is not in the list.", kernel.name));
  }
  notes.emplace_back("A selective build shrinks the binary. It does not speed up a call.");
  if (needs.selected.empty()) {
    notes.emplace_back(
        "Link no kernel library, and not executorch_kernels: with an empty list, that target "
        "holds every kernel.");
    return notes;
  }
  notes.emplace_back(
      "Selecting dtypes as well (EXECUTORCH_ENABLE_DTYPE_SELECTIVE_BUILD) takes one .pte in "
      "EXECUTORCH_SELECT_OPS_MODEL and only the portable kernels. It sees the dtypes of tensors, "
      "not of scalars: hardtanh has failed at run time for want of double. Run the model on such "
      "a build, and measure it, since it can come out larger.");
  return notes;
}

}  // namespace

std::string_view name_of(Library library) {
  constexpr std::string_view kNames[] = {"prim",      "portable", "optimized",
                                         "quantized", "llm",      "custom"};
  return kNames[static_cast<int>(library)];
}

KernelNeeds kernel_needs(const std::vector<std::string>& paths) {
  KernelNeeds needs{.paths = paths};
  std::map<std::string, NeededKernel> kernels;
  for (const std::string& path : paths) {
    if (is_coreml_model(path))
      fail("{}: is a Core ML model, and kernels are selected only for a .pte", path);
    const Model model = open_model({.path = path});
    for (const Graph& graph : model.methods) add_method(graph, needs, kernels);
  }
  for (auto& [name, kernel] : kernels) {
    if (kernel.library != Library::Prim && is_plain_name(name)) needs.selected.push_back(name);
    needs.kernels.push_back(std::move(kernel));
  }
  needs.cmake_flags = cmake_flags(needs);
  needs.cmake_code = cmake_code(needs);
  needs.notes = notes_on(needs);
  return needs;
}

}  // namespace modelwhy
