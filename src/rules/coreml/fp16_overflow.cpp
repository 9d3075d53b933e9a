#include <algorithm>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

Signs find_fp16_overflow(const Context& context) {
  Signs signs;
  for (const DType dtype : {DType::F16, DType::F32}) {
    double largest = 0;
    const std::vector<OpId> ops = context.select([&](const Node& node, const Placement&) {
      const auto found =
          std::ranges::find(context.overflows, node.output().name, &Overflow::output);
      if (found == context.overflows.end() || node.output().dtype != dtype) return false;
      largest = std::max(largest, found->largest);
      return true;
    });
    if (ops.empty()) continue;
    const bool is_wrong = dtype == DType::F16;
    signs.push_back(
        {.severity = is_wrong ? Severity::High : Severity::Low,
         .certainty = Certainty::Likely,
         .headline =
             fmt::format("On your inputs, fp16 {} in {}", is_wrong ? "overflows" : "would overflow",
                         count_of(ops.size(), "op")),
         .message =
             fmt::format("On your inputs, values reach {:.3g} in {}, and fp16 ends at 65,504. {}",
                         largest, context.census(ops),
                         is_wrong ? "They become infinite, so the outputs may be wrong."
                                  : "The other ops need not stay in fp32."),
         .evidence = "modelwhy's evaluator ran the function in fp32. A device may hold a fused "
                     "result in more bits.",
         .advice =
             is_wrong ? "Convert in fp32, and let `fix --allow fp16 --inputs` convert all the rest."
                      : "",
         .ops = ops,
         .fix_flags = is_wrong ? "" : usable_fix_flags(context.program, "--allow fp16")});
  }
  return signs;
}

}  // namespace

const Rule kFp16Overflow = {
    {"fp16-overflow", "Core ML", "On your `--inputs`, an op's results pass what fp16 holds.",
     "This is what keeps many models in fp32, and so off the Neural Engine. The finding names the "
     "ops where such values arise, in a package. "
     "It is `high` if they are typed fp16 already.",
     "Convert in fp32, and give that package to `fix` with `--allow fp16` and the same inputs.", "",
     "`--allow fp16` rescales the squares of a root mean square. Other such ops, and those that "
     "read their results, stay in fp32."},
    find_fp16_overflow};

}  // namespace modelwhy::coreml
