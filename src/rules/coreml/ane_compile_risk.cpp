#include <algorithm>

#include "rules/coreml/compile_risks.h"

namespace modelwhy::coreml {
namespace {

Signs find_ane_compile_risk(const Context& context) {
  // A measured load settles what the file can only suggest.
  constexpr double kQuickLoadMs = 10000;
  const bool loaded_quickly =
      context.times && context.times->first_load_ms.value_or(kQuickLoadMs) < kQuickLoadMs;
  if (!context.may_use_ane() || loaded_quickly) return {};
  Signs signs;
  find_risky_ops(context, signs);
  find_risky_bulk(context, signs);
  if (signs.empty()) return {};
  Sign& gravest = *std::ranges::min_element(signs, {}, &Sign::severity);
  gravest.advice = "To load at once, leave out the Neural Engine. " + gravest.advice;
  gravest.code =
      avoid_ane_code(context.program) + (gravest.code.empty() ? "" : "\n" + gravest.code);
  return signs;
}

}  // namespace

const Rule kAneCompileRisk = {
    {"ane-compile-risk", "Core ML",
     "A size, stride, kernel or depth is reported to hang or slow the Neural Engine's compiler.",
     "The first load compiles the model for the Neural Engine, which can take minutes or never "
     "end. No figure in a file predicts "
     "the seconds, so this finding names suspects: max pools at a stride over 4 "
     "([report](https://github.com/apple/coremltools/issues/2367)); convolutions at stride 5, 7, "
     "10 or 11 "
     "([report](https://github.com/apple/coremltools/issues/2473)); transposed ones at a stride "
     "over 8 ([report](https://github.com/apple/coremltools/issues/2450)); kernels from 13x13; "
     "average "
     "pools from 28x28; activations from "
     "64 MB ([report](https://github.com/apple/coremltools/issues/2247)); several attention blocks "
     "over 1,024 tokens or more "
     "([report](https://github.com/apple/coremltools/issues/1900)); chains of 387 convolutions or "
     "256 elementwise ops; 5,000 ops; "
     "and 600 MB of weights. An Xcode report with a first load under 10 s clears them.",
     "Load with `ct.ComputeUnit.CPU_AND_GPU` as a workaround. Then shrink the suspect, or split "
     "the model.",
     "Turns max pools into cascades with strides of 4 or less, and transposed convolutions into "
     "plain ones.",
     "`--split N` cuts a deep model into N packages, and `--allow unmeasured` makes large "
     "activations in bands."},
    find_ane_compile_risk};

}  // namespace modelwhy::coreml
