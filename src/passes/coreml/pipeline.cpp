#include "passes/coreml/pipeline.h"

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/evaluate/numbers.h"
#include "ir/elements.h"
#include "passes/coreml/price.h"
#include "passes/coreml/repairs.h"
#include "passes/coreml/whole_function.h"

namespace modelwhy::coreml {
namespace {

constexpr double kHalfTolerance = 1e-2;  // as for a .pte in fp16

Tensors examples_for(const Graph& graph, const std::vector<Value>& arrays) {
  Tensors examples = inputs_in(graph, arrays);
  for (const auto& [id, array] : examples) {
    if (array.shape == graph[id].shape) continue;
    fail(
        "--inputs: '{}' is {}, but fp16 is checked at {}; give arrays of that shape, or freeze "
        "theirs with --shape",
        graph[id].name, format_shape(array.shape), format_shape(graph[id].shape));
  }
  return examples;
}

size_t freeze_if_asked(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return options.inputs_of(function.graph.name).shapes.empty() ? 0 : freeze(function, checks);
}

size_t convert_if_asked(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  if (!options.allow_fp16) return 0;
  const Tensors examples =
      examples_for(function.graph, options.inputs_of(function.graph.name).examples);
  const auto convert = [&] {
    return convert_to_fp16(function, checks, options.tolerance.value_or(kHalfTolerance), examples);
  };
  // Rows that are much smaller than the largest may vanish once rescaled. Their ops then stay fp32.
  const std::pair unscaled(function, checks);
  try {
    if (rescale_squares(function, checks, examples) > 0) return convert();
  } catch (const Mismatch&) {
    std::tie(function, checks) = unscaled;
  }
  return convert();
}

size_t clear_dead_ops(Function& function, RegionVerifier& /*checks*/,
                      const RepairOptions& /*options*/) {
  return remove_dead_ops(function);
}

size_t hoist_refused(Function& function, RegionVerifier& /*checks*/, const RepairOptions& options) {
  const Stage stage = stage_of(function);
  return hoist_prologue(function.graph, [&](const Node& node) {
    return static_cast<bool>(ane_refusal(node, stage, options.chip));
  });
}

template <auto kBody>
size_t with_limits(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return kBody(function, checks, options.chip.limits);
}

template <auto kRewrite>
size_t swept(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    if constexpr (std::is_invocable_v<decltype(kRewrite), Editor&, const Node&>) {
      kRewrite(editor, node);
    } else {
      kRewrite(editor, node, options.chip.limits);
    }
  });
}

using passes::Exactness;
using passes::Phase;

// Freezing comes before the repairs that need fixed sizes, and fp16 before those that clear up its
// casts or add ops for it to evaluate. Weights come last, when all that there will be are known.
const Pass kPasses[] = {
    {{"dead-ops", "ops removed whose results nothing uses"}, clear_dead_ops},
    {{"freeze", "inputs fixed, and ops on their sizes folded", Phase::Target, Exactness::Exact},
     freeze_if_asked,
     false},
    {{"fp16", "ops converted from fp32 to fp16", Phase::Quantize, Exactness::Lossy},
     convert_if_asked,
     false},
    {{"copies", "one-input concats and other plain copies removed", Phase::Simplify,
      Exactness::Exact, "ane-compile-risk"},
     swept<drop_copy>},
    {{"casts", "casts removed that give back their input"}, swept<cancel_casts>},
    {{"requantize", "quantizes removed that undo a dequantize", Phase::Simplify, Exactness::Exact,
      "redundant-requantize"},
     swept<cancel_requantize>},
    {{"transposes", "transposes removed that undo each other"}, swept<cancel_transposes>},
    {{"max-pools", "max pools turned into cascades of small ones", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<cascade_pool>},
    {{"wide-strides", "transposed convolutions computed by phases", Phase::Target,
      Exactness::Rounding, "ane-compile-risk"},
     swept<split_into_phases>,
     true,
     Policy::IfAneIsUsed},
    {{"long-kernels", "long kernels folded into channels", Phase::Target, Exactness::Rounding,
      "ane-refused-op"},
     swept<shorten_kernel>,
     true,
     Policy::IfAneIsUsed},
    {{"long-axes", "convolutions of long inputs run in pieces", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<convolve_in_pieces>,
     true,
     Policy::IfItPays},
    {{"gathers", "constant gathers turned into slices, convolutions or 16-bit ones", Phase::Target,
      Exactness::Exact, "ane-refused-op"},
     swept<replace_gather>,
     true,
     Policy::IfItPays},
    {{"small-integers", "masks counted in fp16", Phase::Target, Exactness::Exact, "ane-refused-op"},
     swept<count_in_halves>,
     true,
     Policy::IfItPays},
    {{"running-sums", "running sums turned into matmuls", Phase::Target, Exactness::Rounding,
      "ane-refused-op"},
     swept<multiply_by_triangle>,
     true,
     Policy::IfItPays},
    {{"recurrences", "short LSTMs unrolled", Phase::Target, Exactness::Rounding, "ane-refused-op"},
     swept<unroll_recurrence>,
     true,
     Policy::IfItPays},
    {{"repeated-heads", "copies of attention heads removed", Phase::Simplify, Exactness::Exact,
      "transformer-layout"},
     swept<share_heads>,
     true,
     Policy::IfItPays},
    {{"broadcasts", "tiled or filled operands broadcast instead", Phase::Simplify, Exactness::Exact,
      "needless-tile"},
     swept<broadcast_operands>,
     true,
     Policy::IfItPays},
    {{"prologue", "refused ops moved ahead of the first layer", Phase::Target, Exactness::Exact,
      "device-switch"},
     hoist_refused,
     true,
     Policy::IfItPays},
    {{"polynomials", "sines computed as polynomials", Phase::Target, Exactness::Rounding,
      "ane-refused-op"},
     swept<expand_sine>,
     true,
     Policy::IfAsked},
    {{"direct-int4", "evenly spaced palettes stored as 4-bit integers", Phase::Target,
      Exactness::Rounding},
     swept<palette_as_steps>,
     true,
     Policy::IfAsked},
    {{"channels-first", "ops put in the Neural Engine's transformer form", Phase::Target,
      Exactness::Rounding, "transformer-layout"},
     with_limits<put_channels_first>,
     false,
     Policy::IfAsked},
    {{"wide-layers", "layers over the axis limit split by outputs", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<split_layer>,
     true,
     Policy::IfAsked},
    {{"attention", "attention ops sliced by queries", Phase::Target, Exactness::Exact,
      "long-attention"},
     swept<slice_attention>,
     true,
     Policy::IfAsked},
    {{"bands", "runs of ops with very large activations done in bands of rows", Phase::Target,
      Exactness::Rounding},
     with_limits<compute_in_bands>,
     false,
     Policy::IfAsked},
    {{"inline-weights", "constants moved to the weight file"}, &Package::move_inline_weights},
    {{"duplicates", "weights merged with equal ones"}, &Package::merge_duplicate_weights},
};

}  // namespace

std::span<const Pass> schedule() { return kPasses; }

bool is_skipped(const Pass& pass, const RepairOptions& options) {
  return options.skip.has(pass.info.name) ||
         (pass.policy == Policy::IfAneIsUsed && !options.units[Device::Ane]) ||
         (pass.policy == Policy::IfAsked && !options.choices.contains(std::string(pass.info.name)));
}

const Pass& pass_named(std::string_view name) {
  return *std::ranges::find(kPasses, name, [](const Pass& pass) { return pass.info.name; });
}

std::vector<passes::PassInfo> all_passes() {
  std::vector<passes::PassInfo> all;
  for (const Pass& pass : kPasses) all.push_back(pass.info);
  return all;
}

std::vector<std::string> choice_passes() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (pass.policy == Policy::IfAsked) names.emplace_back(pass.info.name);
  }
  return names;
}

std::string_view finding_kept_by(std::string_view name) {
  for (const Pass& pass : kPasses) {
    if (pass.info.name == name && pass.policy == Policy::IfAsked) return pass.info.repairs;
  }
  return "";
}

}  // namespace modelwhy::coreml
