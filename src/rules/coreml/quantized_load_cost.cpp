#include <algorithm>

#include "rules/coreml/requantize_pairs.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr std::string_view kWeightsOnly =
    "from coremltools.optimize import coreml as cto\n"
    "config = cto.OptimizationConfig(cto.OpLinearQuantizerConfig())\n"
    "model = cto.linear_quantize_weights(float_model, config)  # converted for iOS 17 or later";

Sign of_activations(const Context& context, const std::vector<OpId>& rounding,
                    const std::vector<OpId>& expansions) {
  const auto quantizes = static_cast<size_t>(std::ranges::count_if(
      rounding, [&](OpId id) { return context.node(id).type() == "quantize"; }));
  const std::string_view verdict = context.program.graph.values.empty() ? ""
                                   : cancelling_pairs(context).empty()
                                       ? ", and no pair here does"
                                       : "; see redundant-requantize";
  std::vector<OpId> ops = rounding;
  ops.insert(ops.end(), expansions.begin(), expansions.end());
  return {.certainty = Certainty::Likely,
          .message = fmt::format(
              "Around {}, quantization adds {} quantize, {} dequantize and {} weight-expansion "
              "ops: {} of {} ops. The "
              "compiler must fuse them, which is the likely reason if the first load is longer "
              "than the float model's. "
              "A quantize followed by a dequantize is necessary: it rounds, and carries the scale "
              "of the op before it. "
              "Only the reverse order can cancel{}.",
              context.census(context.heavy_ops()), quantizes, rounding.size() - quantizes,
              expansions.size(), ops.size(), context.plan.ops.size(), verdict),
          .evidence =
              "An int8 ResNet-18 compiled in 1,140 ms against 297 on an M1 Pro, and ran in 0.54 ms "
              "against 0.9.",
          .advice =
              "Keep the model if its calls matter, since the compile is paid once. If the first "
              "load matters more, quantize only the weights.",
          .code = std::string(context.program.is_in_pte ? kInt8WeightsPteCode : kWeightsOnly),
          .ops = ops};
}

Signs of_weights(const Context& context, const std::vector<OpId>& expansions) {
  constexpr int kLastEagerIos = 16;
  constexpr double kLowBytes = 2e6;
  constexpr double kMediumBytes = 8e6;
  double bytes = 0;
  for (const OpId id : expansions) {
    if (context.program.stage_of(id)->ios_version > kLastEagerIos) continue;
    bytes += if_known([&] { return bytes_in(context.node(id).output()); }).value_or(0);
  }
  if (bytes < kLowBytes) return {};
  return {{.severity = bytes < kMediumBytes ? Severity::Low : Severity::Medium,
           .headline = fmt::format("Compressed weights may be expanded to {} at each load",
                                   format_bytes(bytes)),
           .message = fmt::format(
               "The model targets iOS 16, and has {} that a backend may expand to {} as it loads.",
               count_of(expansions.size(), "compressed weight"), format_bytes(bytes)),
           .evidence =
               "In 2023, 8-bit weights took one load from 0.5 s to 2.5 s (coremltools issue 1741).",
           .advice = "If the load matters more than the size of the file, keep fp16 weights.",
           .code = context.program.is_in_pte
                       ? ""
                       : "model = ct.optimize.coreml.decompress_weights(model)",
           .ops = expansions}};
}

Signs find_quantized_load_cost(const Context& context) {
  const std::vector<OpId> rounding = context.of_family(Family::Quantize);
  const std::vector<OpId> expansions = context.of_family(Family::Weight);
  Signs signs = of_weights(context, expansions);
  if (!rounding.empty() && !context.heavy_ops().empty())
    signs.push_back(of_activations(context, rounding, expansions));
  return signs;
}

}  // namespace

const Rule kQuantizedLoadCost = {
    {"quantized-load-cost", "Core ML", "Quantization adds ops that lengthen the load.",
     "A quantized op is written as dequantize, op, quantize, and each compressed weight has an op "
     "that expands it. The compiler fuses "
     "them, so calls are faster and the first load is longer "
     "([report](https://github.com/pytorch/executorch/issues/5718)); that "
     "raises no alarm. Compressed weights in a model for iOS 16 are reported to slow the load too "
     "([report](https://github.com/apple/coremltools/issues/1741)).",
     "Keep the cache warm, so that the compile is paid once; or quantize less."},
    find_quantized_load_cost};

}  // namespace modelwhy::coreml
