// A recording alone has no shapes and no data flow, so these findings go by the ops' types and
// their order. They have the ids of the rules that would see more in the model.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "analysis/work.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

using Ops = std::vector<Op>;

bool has_near(const Ops& ops, size_t at, std::string_view type) {
  constexpr size_t kReach = 8;  // the guard's five kernels, and the nodes between them
  const auto first = ops.begin() + static_cast<std::ptrdiff_t>(at - std::min(at, kReach));
  const auto last = ops.begin() + static_cast<std::ptrdiff_t>(std::min(at + kReach, ops.size()));
  return std::any_of(first, last, [&](const Op& op) { return op.type == type; });
}

bool is_in_guard(const Ops& ops, size_t at) {
  constexpr std::string_view kGuard[] = {"eq", "logical_not", "any", "full_like", "where"};
  return std::ranges::count(kGuard, ops[at].type) > 0 && has_near(ops, at, "any") &&
         has_near(ops, at, "logical_not") &&
         (has_near(ops, at, "Softmax") || has_near(ops, at, "_softmax"));
}

bool is_sum_of_products(const Ops& ops, size_t at) {
  const std::string_view before = at > 0 ? ops[at - 1].type : std::string_view();
  return ops[at].type == "sum" && (before == "Multiply" || before == "mul");
}

struct Symptom {
  std::string_view id;
  std::string_view subject;
  bool (*matches)(const Ops&, size_t);
};

constexpr Symptom kNoDelegate = {"no-delegate", "CPU kernels, because nothing is delegated",
                                 [](const Ops&, size_t) { return true; }};
constexpr Symptom kSigns[] = {
    {"softmax-guard", "what looks like attention's check for fully masked rows", is_in_guard},
    {"matmul-as-multiply", "what looks like matmuls written as multiply and sum",
     is_sum_of_products},
    {"dtype-round-trip", "conversions between types",
     [](const Ops& ops, size_t at) { return ops[at].kind == Kind::Cast; }},
    {"needless-copy", "ops that only move bytes",
     [](const Ops& ops, size_t at) {
       return ops[at].moves_bytes() && ops[at].type != "embedding";
     }},
    {"undelegated-op", "ops that run on CPU kernels", [](const Ops& ops, size_t at) {
       return !ops[at].name.empty() && ops[at].type != "embedding";
     }}};

std::string census(const Ops& ops, const std::vector<OpId>& costliest_first) {
  constexpr size_t kMostTypes = 4;
  std::vector<std::string> types;
  std::map<std::string, size_t> counts;
  for (const OpId id : costliest_first) {
    if (counts[ops[id].type]++ == 0) types.push_back(ops[id].type);
  }
  const bool has_more = types.size() > kMostTypes;
  types.resize(std::min(types.size(), kMostTypes));
  for (std::string& type : types) type = fmt::format("{} {}", counts[type], type);
  return join(types, ", ") + (has_more ? " and others" : "");
}

}  // namespace

std::vector<Finding> diagnose_without_model(const Graph& sketch, const OpTimes& times) {
  constexpr double kLeastShare = 0.01;
  const Ops& ops = sketch.ops;
  std::vector<Finding> findings;
  const auto add = [&](std::string_view id, Finding finding, double ms) {
    if (ms <= kLeastShare * times.total_ms()) return;
    finding.id = id;
    finding.advice = find_rule(id).remedy;
    finding.time_ms = ms;
    finding.share = ms / times.total_ms();
    finding.severity = severity_of_share(*finding.share);
    findings.push_back(std::move(finding));
  };
  const bool is_undelegated = std::ranges::all_of(ops, &Op::is_kernel) &&
                              std::ranges::any_of(ops, is_matmul_or_conv, &Op::kind);
  std::vector<bool> claimed(ops.size());
  for (const Symptom& sign :
       is_undelegated ? std::span(&kNoDelegate, 1) : std::span<const Symptom>(kSigns)) {
    Finding finding{.subject = std::string(sign.subject)};
    double ms = 0;
    for (size_t i = 0; i < ops.size(); ++i) {
      if (claimed[i] || !ops[i].is_kernel() || !sign.matches(ops, i)) continue;
      claimed[i] = true;
      finding.ops.push_back(static_cast<OpId>(i));
      ms += times.op_ms[i];
    }
    std::ranges::stable_sort(finding.ops, std::greater(), [&](OpId id) { return times.op_ms[id]; });
    finding.message =
        fmt::format("By their types, these are {}: {}.", sign.subject, census(ops, finding.ops));
    add(sign.id, finding, ms);
  }
  const auto calls = static_cast<size_t>(std::ranges::count(ops, 0, &Op::node));
  const double overhead_ms = overhead_of(sketch, times).of_calls_ms;
  if (calls > 1) {
    add("split-graph",
        {.subject = fmt::format("the cuts between {} delegate calls", calls),
         .message = fmt::format(
             "The graph is cut into {} delegate calls, which spend {} on entering and leaving.",
             calls, format_ms(overhead_ms))},
        overhead_ms * (1 - 1 / static_cast<double>(calls)));
  }
  return findings;
}

}  // namespace modelwhy::runtime_rules
