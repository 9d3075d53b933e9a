#include <algorithm>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

Signs find_fp32_compute(const Context& context) {
  const std::vector<OpId> ops = context.refused_for(Cause::Fp32);
  std::vector<OpId> heavy;
  std::ranges::set_intersection(ops, context.heavy_ops(), std::back_inserter(heavy));
  if (heavy.empty() || !context.may_use_ane()) return {};
  const Loss loss = context.loss_from_refusing(ops);
  const bool matters = loss.share > 0 && !context.is_tiny();
  return {
      {.severity = matters ? severity_of(loss) : Severity::Low,
       .certainty = Certainty::Certain,
       .headline = fmt::format("{} typed fp32 cannot use the Neural Engine",
                               count_of(heavy.size(), "heavy op")),
       .message = fmt::format(
           "The Neural Engine computes in fp16, and does not take the {} typed fp32 ({}).{}",
           count_of(ops.size(), "op"), context.census(ops),
           matters ? "" : " At this size that costs little or nothing."),
       .evidence = "Apple documents this in the coremltools guide to typed execution.",
       .advice = "Convert at fp16, and compare the outputs: in some models fp16 ruins accuracy.",
       .code = context.program.is_in_pte
                   ? "specs = "
                     "CoreMLBackend.generate_compile_specs(compute_precision=ct.precision.FLOAT16)"
                   : "model = ct.convert(traced, inputs=inputs, "
                     "compute_precision=ct.precision.FLOAT16)",
       .ops = ops,
       .loss = matters ? std::optional(loss) : std::nullopt,
       .fix_flags = usable_fix_flags(context.program, "--allow fp16")}};
}

}  // namespace

const Rule kFp32Compute = {
    {"fp32-compute", "Core ML", "Heavy ops are typed fp32.",
     "An ML Program states the type of each tensor, and ops typed fp32 stay off the Neural Engine. "
     "The finding needs a convolution or a matmul among them; fp32 inputs and outputs that are "
     "cast at once are no fault. Its share is what the planner would save at fp16. Source: [typed "
     "execution](https://apple.github.io/coremltools/docs-guides/source/typed-execution.html).",
     "Convert with `compute_precision=ct.precision.FLOAT16`, and compare the outputs.", "",
     "`--allow fp16` converts the ops and their weights, keeps the types of inputs and outputs, "
     "and compares the results."},
    find_fp32_compute,
    true};

}  // namespace modelwhy::coreml
