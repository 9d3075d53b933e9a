#include "tasks/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace modelwhy {
namespace {

std::string summary_without_cause(const Whole<Explanation>& whole) {
  const bool has_findings = std::ranges::any_of(whole.methods, [](const Explanation& method) {
    return std::ranges::count(method.findings, Severity::Low, &Finding::severity) > 0;
  });
  const std::string verdict =
      fmt::format("Nothing {}to fix in the {}.", has_findings ? "major " : "",
                  count_of(whole.methods.size(), "method"));
  const MethodCost& slowest = whole.costs[0];
  if (!whole.workload.is_known() || !slowest.share) return verdict;
  return fmt::format("{} {} of the workload goes to {}.", verdict, format_share(*slowest.share),
                     slowest.name);
}

}  // namespace

std::string summary_of(const Explanation& method) {
  const std::vector<Finding>& findings = method.findings;
  const OpTable& ops = method.ops;
  const char* about = ops.basis == Basis::Measured ? "" : "An estimated ";
  std::vector<const Finding*> timed;
  const Finding* untimed = nullptr;
  for (const Finding& finding : findings) {
    if (finding.severity > Severity::Medium) continue;
    if (finding.share) timed.push_back(&finding);
    if (!finding.share && untimed == nullptr) untimed = &finding;
  }
  const std::string also =
      untimed == nullptr
          ? ""
          : fmt::format(" {} {}.", timed.empty() ? "The fault is" : "Another fault is",
                        untimed->subject);
  if (!timed.empty()) {
    double others = 0;
    for (size_t i = 1; i < timed.size(); ++i) others += timed[i]->share.value_or(0);
    const std::string rest = timed.size() == 1
                                 ? ""
                                 : fmt::format(", and {} to {}", format_share(others),
                                               count_of(timed.size() - 1, "other cause"));
    return fmt::format("{}{} of each call goes to {}{}.{}", about,
                       format_share(timed[0]->share.value_or(0)), timed[0]->subject, rest, also);
  }
  if (untimed != nullptr) return "No op stands out in a call." + also;
  const std::vector<OpGroup> types = group_ops(ops, "type");
  if (types.empty()) return "Nothing to fix: there are no ops to look at.";
  return fmt::format("Nothing {}to fix. {}{} of each call goes to {}.",
                     findings.empty() ? "" : "major ", about, format_share(types[0].share),
                     count_of(types[0].count, types[0].name + " op"));
}

std::string summary_of(const Whole<Explanation>& whole) {
  if (whole.methods.size() == 1) return whole.methods[0].summary;
  std::vector<size_t> faulty;
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    if (largest_cause(whole.methods[i].findings) != nullptr) faulty.push_back(i);
  }
  if (faulty.empty()) return summary_without_cause(whole);
  const Explanation& worst = whole.methods[faulty[0]];
  const MethodCost& cost = whole.costs[faulty[0]];
  std::string text = fmt::format("In {}: {}", cost.name, worst.summary);
  const std::optional<double> share = largest_cause(worst.findings)->share;
  if (cost.calls == 0) {
    text += " The workload does not call that method.";
  } else if (whole.workload.is_known() && cost.share && share) {
    text += fmt::format(" The largest cause is {} of the whole workload.",
                        format_share(*cost.share * *share));
  }
  if (faulty.size() == 2)
    text += fmt::format(" There is more to fix in {}.", whole.costs[faulty[1]].name);
  if (faulty.size() > 2)
    text += fmt::format(" There is more to fix in {} other methods.", faulty.size() - 1);
  return text;
}

}  // namespace modelwhy
