#include <algorithm>

#include "passes/coreml/infinities.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

// coremltools spells `x.triu(1)` as x minus its lower triangle.
bool takes_triangle(const Context& context, const Node& node) {
  if (node.type() != "sub" || !node.is_computed("y")) return false;
  const std::optional<Node> source = context.source_of(node.op().input("y"));
  return source && source->type() == "band_part";
}

Sign of_nan(const Context& context, const NanSource& source) {
  const Node node = context.node(source.op);
  const bool is_matmul_or_conv = node.type() == "mul" || node.type() == "linear_activation";
  const bool is_half = node.output().dtype == DType::F16;
  Sign sign{.severity = Severity::High,
            .certainty = source.is_sure ? Certainty::Certain : Certainty::Likely,
            .headline = fmt::format("The model computes NaN: an infinite constant meets {}",
                                    is_matmul_or_conv ? "a zero" : "another infinity"),
            .message = is_matmul_or_conv
                           ? "An infinite constant is multiplied by a mask, and where that "
                             "is 0 the result is NaN, which spreads to the outputs."
                           : "Two infinities cancel, and the result is NaN, which spreads "
                             "to the outputs.",
            .evidence = "IEEE 754 defines it so. What a Neural Engine returns was not measured.",
            .advice = "Use a finite constant, such as -1e4, in place of finfo.min or -inf.",
            .ops = {source.op}};
  if (is_matmul_or_conv) sign.code = "bias = (1 - mask) * -1e4";
  if (takes_triangle(context, node)) {
    sign.message += " coremltools writes triu as a subtraction.";
    sign.code = "causal = torch.full((n, n), -1e4).triu(1)";
  }
  if (is_half) {
    sign.message += " A conversion to fp16 turns finfo.min into -inf.";
    sign.advice +=
        " If the source has finfo.min, you can also convert at fp32 and then run `modelwhy fix "
        "MODEL -o OUT --allow fp16`, which keeps masks finite.";
  }
  return sign;
}

Signs find_nan_from_infinity(const Context& context) {
  std::vector<NanSource> sources = trace_infinities(context.program.graph).nans;
  std::erase_if(sources, [&](const NanSource& source) {
    const Stage* stage = context.program.stage_of(source.op);
    return stage == nullptr || stage->form != Form::Program;
  });
  if (sources.empty()) return {};
  std::ranges::stable_partition(sources, &NanSource::is_sure);
  Sign sign = of_nan(context, sources[0]);
  for (size_t i = 1; i < sources.size(); ++i) sign.ops.push_back(sources[i].op);
  return {sign};
}

}  // namespace

const Rule kNanFromInfinity = {
    {"nan-from-infinity", "Core ML", "An infinite constant meets a zero or its own negative.",
     "coremltools turns an fp32 constant of 1e38 or more, such as `finfo.min`, into an fp16 "
     "infinity. Then `(1 - mask) * -inf` is NaN for each token that is not masked. So is `triu` of "
     "a tensor full of `-inf`, which is converted to a subtraction. `masked_fill` and `where` are "
     "safe, as is a NaN that they drop. This finding is about results, not time, and comes first. "
     "`fix` leaves it, since it keeps a model's results and has no valid ones to check a repair "
     "against.",
     "Use a finite constant such as -1e4. Or convert at fp32, and run `fix --allow fp16`."},
    find_nan_from_infinity};

}  // namespace modelwhy::coreml
