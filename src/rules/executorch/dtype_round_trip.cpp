#include <fmt/format.h>

#include <algorithm>

#include "passes/simplify/round_trips.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr Remedy kPerChannelWeights{
    "For XNNPACK, dynamic quantization needs per-channel weights (`is_per_channel=True`)."};
constexpr Remedy kDecomposeAttention{
    "Decompose attention into `bmm` and `softmax` before quantizing, since quantizers have rules "
    "only for those."};
constexpr Remedy kLeaveInFloat{
    "Leave these layers in float: give the quantizer only the others, with `set_module_name` in "
    "place of `set_global`."};
constexpr Remedy kKnownMoves{
    "Between quantized layers, rearrange only with `view`, `reshape`, `permute`, `transpose` and "
    "slices, which XNNPACK's quantizer knows."};

const Remedy& remedy_for_islands(const Context& context, const std::vector<OpId>& ops) {
  const auto has = [&](std::string_view type) {
    return std::ranges::any_of(ops, [&](OpId id) { return context.graph.ops[id].type == type; });
  };
  if (has("bmm") && !context.other_backend().empty()) return kDecomposeAttention;
  return has("choose_qparams") && !has("dequantize_per_channel") ? kPerChannelWeights
                                                                 : kLeaveInFloat;
}

Finding find_islands(const Context& context) {
  const std::vector<bool> islands = float_islands(context.graph, context.flow);
  Finding finding{.subject = "matmuls that run in float in a quantized model",
                  .ops = context.select([&](const Op& op) { return islands[context.id_of(op)]; })};
  finding.message = fmt::format(
      "Quantized tensors are turned back into floats for matmuls that the backend did not take, "
      "and CPU kernels run both the matmuls and the conversions ({}).",
      context.census(finding.ops));
  advise(finding, remedy_for_islands(context, finding.ops));
  return finding;
}

Finding find_round_trips(const Context& context) {
  std::vector<bool> in_trip(context.graph.ops.size());
  for (const Op& op : context.graph.ops) {
    for (const Op* part : passes::match_round_trip(context.graph, context.flow, op))
      in_trip[context.id_of(*part)] = true;
  }
  Finding finding{.subject = "conversions to another type and back",
                  .ops = context.select([&](const Op& op) {
                    return in_trip[context.id_of(op)] && op.kind == Kind::Cast;
                  })};
  finding.message = fmt::format(
      "Tensors are converted to another type, at most rearranged, and converted back ({}).",
      context.census(finding.ops));
  const auto is_quantized = [&](OpId id) {
    const Op& op = context.graph.ops[id];
    return op.type.ends_with("quantize_per_tensor") || context.graph[op.inputs[0]].quantization;
  };
  if (std::ranges::any_of(finding.ops, is_quantized)) advise(finding, kKnownMoves);
  return finding;
}

std::optional<Finding> find_dtype_round_trip(const Context& context) {
  Finding islands = find_islands(context);
  Finding trips = find_round_trips(context);
  return context.time_of(islands.ops) > context.time_of(trips.ops) ? islands : trips;
}

}  // namespace

const Rule kDtypeRoundTrip = {
    {"dtype-round-trip", "ExecuTorch", "Tensors are converted to another type and back.",
     "A cast to a wider type and back changes nothing, and nor does a dequantize and a quantize "
     "with the same parameters. They appear where the quantizer had no rule for an op that only "
     "moves elements. A float island costs more: where the backend refuses a quantized matmul, its "
     "operands are dequantized and it runs in float.",
     "Remove both casts, and rearrange the tensor in the type that it has.",
     "Removes pairs that cancel, does the rearranging in the narrow type, and hands stranded "
     "matmuls to XNNPACK in int8."},
    find_dtype_round_trip};

}  // namespace modelwhy::executorch_rules
