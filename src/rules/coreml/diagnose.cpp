#include "rules/coreml/diagnose.h"

#include <algorithm>
#include <set>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

// The roots of refusals come before ane-refused-op, which takes those that are left.
constexpr std::array kRules = {
    &kNanFromInfinity,       &kFp16Overflow,   &kRecurrentLoop,     &kFp32Compute,
    &kUnsuitableCompression, &kFlexibleShapes, &kStateLayout,       &kAneRefusedOp,
    &kDeviceSwitch,          &kAneCompileRisk, &kNeedlessTile,      &kInlineWeights,
    &kSteadyInput,           &kLongAttention,  &kTransformerLayout, &kQuantizedLoadCost,
    &kRedundantRequantize,   &kLargeInputs,    &kFirstLoadCache};

std::string gathered(const Signs& signs, std::string Sign::*part, std::string_view separator) {
  std::vector<std::string> parts;
  for (const Sign& sign : signs) {
    if (!(sign.*part).empty() && std::ranges::count(parts, sign.*part) == 0)
      parts.push_back(sign.*part);
  }
  return join(parts, separator);
}

Finding finding_of(const Rule& rule, Signs signs, const Plan& plan) {
  std::ranges::stable_sort(signs, {}, &Sign::severity);
  Finding finding{.id = std::string(rule.doc.id),
                  .severity = signs[0].severity,
                  .subject = signs[0].headline,
                  .message = gathered(signs, &Sign::message, " "),
                  .advice = gathered(signs, &Sign::advice, " "),
                  .fixable = std::ranges::any_of(signs, &Sign::fixable),
                  .fix_flags = gathered(signs, &Sign::fix_flags, " "),
                  .holds_for_any_model = &rule == &kFirstLoadCache,
                  .certainty = signs[0].certainty,
                  .evidence = gathered(signs, &Sign::evidence, " "),
                  .code = gathered(signs, &Sign::code, "\n")};
  std::set<OpId> listed;
  for (Sign& sign : signs) {
    std::ranges::stable_sort(sign.ops, std::greater(), [&](OpId id) { return plan.ops[id].share; });
    std::ranges::copy_if(sign.ops, std::back_inserter(finding.ops),
                         [&](OpId id) { return listed.insert(id).second; });
    if (!sign.loss || (finding.share && sign.loss->share <= *finding.share)) continue;
    finding.time_ms = sign.loss->ms;
    finding.share = sign.loss->share;
  }
  return finding;
}

}  // namespace

std::vector<RuleDoc> rule_docs() {
  std::vector<RuleDoc> docs;
  docs.reserve(kRules.size());
  for (const Rule* rule : kRules) docs.push_back(rule->doc);
  return docs;
}

std::vector<Finding> diagnose(Context context) {
  std::vector<Finding> findings;
  for (const Rule* rule : kRules) {
    Signs signs = rule->find(context);
    if (signs.empty()) continue;
    findings.push_back(finding_of(*rule, std::move(signs), context.plan));
    for (const OpId id : findings.back().ops)
      context.claimed[id] = context.claimed[id] || rule->claims_ops;
  }
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    const bool is_about_time =
        finding.id != kNanFromInfinity.doc.id &&
        (finding.id != kFp16Overflow.doc.id || finding.severity != Severity::High);
    return std::tuple(is_about_time, finding.severity, -finding.share.value_or(0));
  });
  return findings;
}

}  // namespace modelwhy::coreml
