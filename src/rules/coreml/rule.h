#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "rules/catalog.h"
#include "rules/coreml/context.h"
#include "rules/finding.h"

namespace modelwhy::coreml {

// One form of a cause. All that a rule sees become one finding, the gravest first.
struct Sign {
  Severity severity = Severity::Low;
  Certainty certainty = Certainty::Suspected;
  std::string headline;  // a sentence without its full stop, to open a report
  std::string message;
  std::string evidence;
  std::string advice;
  std::string code;
  std::vector<OpId> ops;
  std::optional<Loss> loss;  // none for what costs load time, or an unknown amount
  bool fixable = false;      // by `fix` with no flag
  std::string fix_flags;
};

using Signs = std::vector<Sign>;

struct Rule {
  RuleDoc doc;
  Signs (*find)(const Context&);
  bool claims_ops = false;  // it explains their refusal, so later rules pass them over
};

Severity severity_of(const Loss& loss);

// A stage that stands for a record has no op set.
inline bool is_editable(const Stage& stage) { return stage.ios_version > 0 && !stage.is_compiled; }
// Whether `fix` rewrites ops where this one stands: not in a compiled model, a loop or a branch.
bool is_editable(const Context& context, OpId op);

// Whether `fix` can rewrite one of `ops`, going by the matcher of a repair.
template <typename Matcher>
bool any_repaired(const Context& context, const std::vector<OpId>& ops, Matcher matches) {
  return std::ranges::any_of(ops, [&](OpId id) {
    return is_editable(context, id) &&
           if_known([&]() -> bool { return matches(context.node(id)); }).value_or(false);
  });
}

// The flags to give `fix` for what `flag` asks. Empty if it would refuse them for this model.
std::string usable_fix_flags(const Program& program, const std::string& flag);

// Code that loads the model for the CPU and GPU alone.
std::string avoid_ane_code(const Program& program);
std::string cpu_only_code(const Program& program);

// Remedies that several rules give. Each is followed in tests/coreml/test_coreml_remedies.py.
constexpr std::string_view kNarrowKernelsAdvice =
    "Cut the kernel into narrower ones, and add their results.";
// Empty unless it is the width that must shrink, at stride 1.
std::string_view narrow_kernels_code(const Node& conv);
constexpr std::string_view kSmallAveragesAdvice =
    "Use a mean for a pool over the whole image, and a cascade otherwise.";
std::string_view small_averages_code(const Node& pool);
// Before iOS 17, compressed weights are a finding of their own.
constexpr std::string_view kInt8WeightsPteCode =
    "config = {\"mode\": \"linear_symmetric\", \"dtype\": \"int8\"}  # export the float model\n"
    "specs = CoreMLBackend.generate_compile_specs(op_linear_quantizer_config=config,\n"
    "                                             minimum_deployment_target=ct.target.iOS17)";

extern const Rule kNanFromInfinity;
extern const Rule kFp16Overflow;
extern const Rule kRecurrentLoop;
extern const Rule kNeedlessTile;
extern const Rule kFp32Compute;
extern const Rule kUnsuitableCompression;
extern const Rule kFlexibleShapes;
extern const Rule kStateLayout;
extern const Rule kAneRefusedOp;
extern const Rule kDeviceSwitch;
extern const Rule kAneCompileRisk;
extern const Rule kInlineWeights;
extern const Rule kSteadyInput;
extern const Rule kLongAttention;
extern const Rule kTransformerLayout;
extern const Rule kQuantizedLoadCost;
extern const Rule kRedundantRequantize;
extern const Rule kLargeInputs;
extern const Rule kFirstLoadCache;

}  // namespace modelwhy::coreml
