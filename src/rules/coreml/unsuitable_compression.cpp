#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr std::string_view kPaletteCode =
    "from coremltools.optimize import coreml as cto\n"
    "palette = cto.OpPalettizerConfig(nbits=4, granularity=\"per_grouped_channel\", "
    "group_size=16)\n"
    "model = cto.palettize_weights(float_model, cto.OptimizationConfig(palette))";

Signs find_unsuitable_compression(const Context& context) {
  const std::vector<OpId> ops = context.refused_for(Cause::BlockScales);
  if (ops.empty() || !context.may_use_ane()) return {};
  const Loss loss = context.loss_from_refusing(ops);
  return {{.severity = severity_of(loss),
           .certainty = Certainty::Likely,
           .headline = fmt::format("Weights quantized in blocks keep {} off the Neural Engine",
                                   count_of(ops.size(), "op")),
           .message = fmt::format(
               "The weights of {} ({}) are quantized in blocks along the input axis. The Neural "
               "Engine takes one scale "
               "for a tensor, or one for each output channel; blocks are meant for a Mac's GPU.",
               count_of(ops.size(), "op"), context.census(ops)),
           .evidence =
               "The compiler's own message says so, in one user's report (coremltools issue 2510).",
           .advice = "For the Neural Engine use a palette, or a scale for each channel. Both "
                     "change the results, so check accuracy.",
           .code = std::string(context.program.is_in_pte ? kInt8WeightsPteCode : kPaletteCode),
           .ops = ops,
           .loss = loss}};
}

}  // namespace

const Rule kUnsuitableCompression = {
    {"unsuitable-compression", "Core ML",
     "The weights are compressed in a form that loses the Neural Engine.",
     "Quantization in blocks gives each output channel several scales, and the ops that use such "
     "weights fall to the CPU or GPU. The rule reads the shape of the scales, since the same op "
     "also encodes the forms that are accepted. Source: [a user's "
     "report](https://github.com/apple/coremltools/issues/2510), with the compiler's message.",
     "Use a palette or a scale for each channel, and check accuracy. If the model is meant for a "
     "Mac's GPU, pass `--compute-units cpu-gpu`."},
    find_unsuitable_compression,
    true};

}  // namespace modelwhy::coreml
