#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

// The pass skips what is written in place, and decomposing by an empty table removes such writes.
constexpr Remedy kPropagateConstants{
    "Compute these values once, in the module's constructor, or fold them in the exported "
    "program, before any quantizing.",
    "from executorch.exir.passes.constant_prop_pass import constant_prop_pass\n"
    "program = constant_prop_pass(program.run_decompositions({}))"};
constexpr Remedy kQuantizeForBackend{
    "Export the float model, and quantize it with `XNNPACKQuantizer` (`is_dynamic=True, "
    "is_per_channel=True`), whose weights stay in int8."};
constexpr Remedy kFoldQuantize{
    "Leave `fold_quantize` on in `convert_pt2e`, so that weights are stored quantized."};

bool is_constant_work(const Context& context, const Op& op) {
  return !op.outputs.empty() && context.flow.is_input_independent(op.outputs[0]);
}

bool has_computed_weight(const Context& context, const Op& op) {
  if (!op.is_kernel() ||
      (op.kind != Kind::Convolution && op.kind != Kind::Linear && op.type != "mm"))
    return false;
  return std::ranges::any_of(std::vector{op.input("weight"), op.input("bias")},
                             [&](ValueId weight) {
                               return weight != kNoValue && !context.graph[weight].is_constant() &&
                                      context.flow.is_input_independent(weight);
                             });
}

// weight_norm computes g * v / sqrt(sum(v^2)).
bool looks_like_weight_norm(const Context& context, const std::vector<OpId>& ops) {
  const auto has = [&](auto wanted) {
    return std::ranges::any_of(ops, [&](OpId id) { return wanted(context.graph.ops[id]); });
  };
  return has([](const Op& op) { return op.type == "sum"; }) &&
         has([](const Op& op) { return op.type == "Div" || op.type == "div"; });
}

// A linear layer is taken apart into a transpose and a product after XNNPACK refuses its type, so
// there the computed weight is an effect.
bool has_refused_type(const Context& context, const Op& op) {
  if (op.outputs.empty()) return false;
  const DType dtype = context.graph[op.outputs[0]].dtype;
  return dtype == DType::BF16 || dtype == DType::F64;
}

std::optional<Finding> find_constant_work(const Context& context) {
  // Without a partitioner, the transpose that each linear layer's weight gets is no cause of its
  // own.
  const bool lacks_partitioner = context.lacks_partitioner();
  const std::vector<bool> islands = float_islands(context.graph, context.flow);
  const auto has_other_cause = [&](const Op& op) {
    return lacks_partitioner || has_refused_type(context, op);
  };
  std::vector<OpId> ops = context.select([&](const Op& op) {
    return is_constant_work(context, op) && !islands[context.id_of(op)] &&
           !(op.kind == Kind::Transpose && has_other_cause(op));
  });
  if (ops.empty()) return {};
  const std::vector<OpId> blocked = context.select([&](const Op& op) {
    return !has_other_cause(op) && !islands[context.id_of(op)] && !is_constant_work(context, op) &&
           has_computed_weight(context, op);
  });

  Finding finding;
  if (context.time_of(blocked) > context.time_of(ops)) {
    const bool weight_norm = looks_like_weight_norm(context, ops);
    finding.subject = fmt::format("{} that XNNPACK did not take ({})",
                                  count_of(blocked.size(), "op"), context.census(blocked));
    finding.message = fmt::format(
        "The weights of {} are recomputed from constants on every call{}, and XNNPACK takes only "
        "stored weights.",
        count_of(blocked.size(), "op"), weight_norm ? " (this looks like weight_norm)" : "");
  } else {
    finding.subject = "work whose result is the same every time";
    finding.message = fmt::format("No input reaches {} ({}), yet every call runs them.",
                                  count_of(ops.size(), "op"), context.census(ops));
    if (!blocked.empty())
      finding.message += fmt::format(" They also keep {} from XNNPACK.", context.census(blocked));
  }
  const auto quantizes = [&](OpId id) {
    return is_quantizing(context.graph, context.graph.ops[id]);
  };
  const bool is_unfolded = std::ranges::any_of(ops, quantizes);
  if (is_unfolded) finding.message += " Float weights are quantized anew each time.";
  // Folding those would store them in float.
  const bool widens_weights = !blocked.empty() && std::ranges::any_of(ops, [&](OpId id) {
    const Op& op = context.graph.ops[id];
    return op.kind == Kind::Cast && context.graph[op.inputs.at(0)].dtype == DType::I8 &&
           context.graph[op.inputs[0]].rank() > 1;
  });
  if (widens_weights && !is_unfolded)
    finding.message += " Weights in int8 are cast to float each time.";
  advise(finding, is_unfolded      ? kFoldQuantize
                  : widens_weights ? kQuantizeForBackend
                                   : kPropagateConstants);
  finding.ops = std::move(ops);
  finding.ops.insert(finding.ops.end(), blocked.begin(), blocked.end());
  return finding;
}

}  // namespace

const Rule kConstantWork = {
    {"constant-work", "ExecuTorch", "Values that no input reaches are computed on every call.",
     "Export does not fold constants. A weight under `weight_norm`, a slice of a stacked parameter "
     "or a resized position table is worked out again on each call. Worse, XNNPACK takes a "
     "convolution or a linear layer only if its weight is stored, so the layer falls back to a "
     "reference loop that can be a hundred times slower. The finding counts both costs.",
     "Compute these values once, in the module's constructor, or run "
     "`constant_prop_pass(program.run_decompositions({}))` before quantizing and lowering.",
     "Runs that part of the program once, stores the results, and hands the freed layers to "
     "XNNPACK."},
    find_constant_work};

}  // namespace modelwhy::executorch_rules
