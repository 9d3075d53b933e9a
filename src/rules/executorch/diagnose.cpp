#include "rules/executorch/diagnose.h"

#include <algorithm>

#include "base/error.h"
#include "passes/pipeline.h"
#include "passes/refusals.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

// Root causes come first, and claim their ops from the rules after them.
const Rule* const kRules[] = {
    &kConstantWork,   &kNoDelegate,     &kUnchangedInput, &kSoftmaxGuard,     &kMatmulAsMultiply,
    &kDtypeRoundTrip, &kSlowInt8,       &kNeedlessCopy,   &kUnfusedAttention, &kUndelegatedOp,
    &kSlowNode,       &kEdgeTransposes, &kSplitGraph,     &kTinyNodes};
const FileRule* const kFileRules[] = {&kHighPeak,         &kOversizedArena, &kRepeatedPacking,
                                      &kDuplicateWeights, &kFloatEmbedding, &kOneTokenPrefill,
                                      &kPaddedLength};

constexpr double kLowShare = 0.01;
constexpr double kTrifleMs = 0.02;  // in a tiny model any one kernel is a large share

// A predicted share is often this far off, and a wrong alarm is worse than a missed one.
constexpr double kPredictionMargin = 1.2;

Severity severity_of(double ms, double share, Basis basis) {
  const bool is_predicted = basis == Basis::Predicted;  // for a processor twice as fast as most
  if (share < kMediumShare * (is_predicted ? kPredictionMargin : 1) ||
      ms * (is_predicted ? 2 : 1) < kTrifleMs)
    return Severity::Low;
  return share < kHighShare ? Severity::Medium : Severity::High;
}

void say_what_stays(const Context& context, Finding& finding) {
  if (!context.other_backend().empty()) return;
  std::map<OpId, passes::Refusal> own;
  for (const OpId id : finding.ops) {
    if (context.refusals.contains(id)) own[id] = context.refusals.at(id);
  }
  const double least = std::max(kLowShare, finding.share.value_or(0) / 4);
  for (const passes::RefusedOps& ops :
       passes::costly_refusals(context.graph, own, context.times, least))
    finding.message += fmt::format(" `fix` leaves {}.", ops.describe());
}

// Costliest first. No op's time is counted in two of them.
std::vector<Finding> timed_findings(Context& context) {
  const OpTimes& times = context.times;
  std::vector<Finding> findings;
  for (const Rule* rule : kRules) {
    std::optional<Finding> found = rule->find(context);
    if (!found) continue;
    const double ms = found->time_ms.value_or(context.time_of(found->ops));
    const double share = times.total_ms() > 0 ? ms / times.total_ms() : 0;
    if (share < kLowShare) continue;
    std::ranges::stable_sort(found->ops, std::greater(), [&](OpId id) { return times.op_ms[id]; });
    found->id = rule->doc.id;
    if (found->advice.empty()) found->advice = rule->doc.remedy;
    if (found->certainty == Certainty::Suspected) {
      findings.push_back(std::move(*found));
      continue;
    }
    for (const OpId id : found->ops) context.claimed[id] = true;
    found->time_ms = ms;
    found->share = share;
    found->severity = std::max(severity_of(ms, share, times.basis), rule->most_severe);
    found->fixable =
        !rule->doc.repair.empty() &&
        (found->fixable || (!rule->tells_fixable && context.is_mostly_repaired(found->ops)));
    say_what_stays(context, *found);
    findings.push_back(std::move(*found));
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::time_ms);
  return findings;
}

std::vector<Finding> all_findings(const Model& model, const Graph& at_size, const OpTimes& times,
                                  const Workload& workload) {
  const Graph& graph = model.method(at_size.name);
  Graph fixed = graph;
  passes::Outcome outcome{.repaired = std::vector<bool>(graph.ops.size())};
  if (graph.rewrite_obstacle.empty()) outcome = passes::foresee(fixed);
  Context context{.model = model,
                  .graph = graph,
                  .at_size = at_size,
                  .flow = Dataflow(graph),
                  .times = times,
                  .workload = workload,
                  .fixed = fixed,
                  .repaired = std::move(outcome.repaired),
                  .claimed = std::vector<bool>(graph.ops.size()),
                  .refusals = std::move(outcome.ledger.refusals)};
  context.attentions = find_attentions(graph, context.flow, Reach(graph, context.flow));
  std::vector<Finding> findings = timed_findings(context);
  for (const FileRule* rule : kFileRules) {
    std::optional<Finding> found = rule->find(context);
    if (!found) continue;
    found->id = rule->doc.id;
    if (found->advice.empty()) found->advice = rule->doc.remedy;
    findings.push_back(std::move(*found));
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

}  // namespace

std::vector<RuleDoc> docs() {
  std::vector<RuleDoc> result;
  for (const Rule* rule : kRules) result.push_back(rule->doc);
  for (const FileRule* rule : kFileRules) result.push_back(rule->doc);
  return result;
}

std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times,
                              const Workload& workload) {
  return within(model.path, [&] { return all_findings(model, graph, times, workload); });
}

}  // namespace modelwhy::executorch_rules
