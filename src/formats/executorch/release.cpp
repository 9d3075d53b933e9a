// The facts come from the schemas and the kernel lists of each release's wheel.
// tests/releases/release_campaign.py holds them against the wheels.

#include "formats/executorch/release.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "formats/executorch/xnn_reader.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

struct LateKernel {
  std::string_view name;
  int since_minor;
};

constexpr LateKernel kLateKernels[] = {
    {"aten::bitwise_left_shift.Tensor_Scalar_out", 1},
    {"aten::bitwise_left_shift.Tensor_out", 1},
    {"aten::bitwise_right_shift.Tensor_Scalar_out", 1},
    {"aten::bitwise_right_shift.Tensor_out", 1},
    {"aten::grid_sampler_2d.out", 1},
    {"aten::_conj_physical.out", 2},
    {"aten::_adaptive_avg_pool2d.out", 3},
    {"aten::var_mean.correction_out", 3},
    {"et_copy::_d2h_copy.out", 4},
    {"et_copy::_h2d_copy.out", 4},
    {"executorch_prim::sym_int.Scalar", 4},
    {"executorch_prim::sym_ite.Scalar", 4},
    {"executorch_prim::sym_not.Scalar", 4},
    {"aten::_upsample_bicubic2d_aa.out", 6},
    {"aten::bucketize.Scalar_out", 6},
    {"aten::bucketize.Tensor_out", 6},
    {"aten::cummin.out", 6},
};

// Those of calls that are kept whole too.
std::set<const OpDef*> node_types(const Model& model) {
  std::set<const OpDef*> types;
  for (const Graph& graph : model.methods) {
    for (const Op& op : graph.ops) {
      if (op.is_xnnpack()) types.insert(op.def);
      if (op.backend == kXnnpackBackend) types.merge(node_types_in(op.payload->data));
    }
  }
  return types;
}

bool holds_unpacked_constant(const Graph& graph, const Op& node) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Value& value = graph[node.inputs[slot]];
    if (value.marks.inside_delegate && !value.key.empty() && !is_packed_at_load(graph, node, slot))
      return true;
  }
  return false;
}

Release release_of(const Graph& graph, const Op& op) {
  if (op.is_kernel()) {
    const auto* late = std::ranges::find(kLateKernels, op.name, &LateKernel::name);
    if (late != std::end(kLateKernels)) return {late->since_minor, 0, "the kernel " + op.name};
    if (op.kind == Kind::Convolution && graph[op.outputs.at(0)].rank() == 5)
      return {6, 0, "a 3-D convolution on a CPU kernel"};
  } else if (op.kind == Kind::Delegate) {
    if (op.find("scratch") != nullptr) return {6, 0, "a delegate's scratch memory"};
  } else if (!op.is_xnnpack()) {
    return {};  // which release has each of Vulkan's nodes is not known
  } else if (op.kind == Kind::Linear && graph[op.outputs.at(0)].dtype == DType::BF16) {
    return {5, 0, "a bf16 matmul in XNNPACK"};
  } else if (op.kind == Kind::Convolution && graph[op.inputs.at(0)].dtype == DType::F16 &&
             graph[op.inputs.at(1)].dtype == DType::F16) {
    return {5, 0, "an fp16 filter in XNNPACK"};  // before, an fp16 input took only one in fp32
  } else if (holds_unpacked_constant(graph, op)) {
    return {4, 1, fmt::format("a constant of {} that older runtimes free too early", op.name)};
  }
  return {};
}

}  // namespace

std::string Release::name() const {
  return patch == 0 ? fmt::format("1.{}", minor) : fmt::format("1.{}.{}", minor, patch);
}

std::optional<Release> least_release(const Model& model) {
  Release least;
  const auto raise = [&](Release other) {
    if (std::tie(other.minor, other.patch) > std::tie(least.minor, least.patch))
      least = std::move(other);
  };
  for (const OpDef* type : node_types(model))
    raise({type->since_minor, 0, fmt::format("XNNPACK's {} node", type->name)});
  for (const Graph& graph : model.methods) {
    if (graph.metadata.contains(kOtherReleaseKey)) return {};
    for (const Op& op : graph.ops) raise(release_of(graph, op));
  }
  return least;
}

int xnnpack_release(const Model& model) {
  int minor = -1;
  for (const OpDef* type : node_types(model)) minor = std::max(minor, type->since_minor);
  return minor;
}

}  // namespace modelwhy::executorch
