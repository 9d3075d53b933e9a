#include "tasks/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "backends/backends.h"
#include "base/text.h"

namespace modelwhy {
namespace {

double share_without_stalls(double share, const OpTable& ops) {
  return is_stalled(ops.stall_ms, ops.total_ms)
             ? share * ops.total_ms / (ops.total_ms - ops.stall_ms)
             : share;
}

// Findings leave out the stalls of a busy device, so the summary says so first.
std::string after_stalls(std::span<const Explanation> methods, const std::string& causes) {
  const auto stalled = [](const Explanation& method) {
    const OpTable& ops = method.ops;
    return is_stalled(ops.stall_ms, ops.total_ms) ? ops.stall_ms / ops.total_ms : 0;
  };
  const Explanation& worst = *std::ranges::max_element(methods, {}, stalled);
  if (stalled(worst) == 0 || !worst.measurement) return causes;
  return fmt::format("{} was busy: stalls took {} of a call{}. Without them: {}",
                     worst.measurement->is_of_this_machine() ? "This machine" : "The device",
                     format_share(stalled(worst)),
                     methods.size() > 1 ? " of " + worst.overview.method : "", causes);
}

// Of a backend whose payload is not read, if the method calls one.
const OpRow* closed_call_of(const Explanation& method) {
  const auto call = std::ranges::find(method.ops.rows, Kind::Delegate, &OpRow::kind);
  return call == method.ops.rows.end() || method.is_without_model ? nullptr : &*call;
}

std::string nothing_seen_beside(const OpRow& call) {
  return fmt::format("Nothing stands out around {}, and modelwhy cannot see inside it.",
                     backend_name(call.device));
}

std::string causes_in(const Explanation& method) {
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
          : fmt::format(" {} {}.", timed.empty() ? "The problem is" : "Another problem is",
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
  if (const OpRow* call = closed_call_of(method)) return nothing_seen_beside(*call);
  const std::vector<OpGroup> types = group_ops(ops, "type");
  if (types.empty()) return "Nothing to fix: there are no ops to look at.";
  return fmt::format("Nothing {}to fix. {}{} of each call goes to {}.",
                     findings.empty() ? "" : "major ", about,
                     format_share(share_without_stalls(types[0].share, ops)),
                     count_of(types[0].count, types[0].name + " op"));
}

// The subject of a finding of Core ML is a sentence, and that of another completes one.
std::string fault_of_file(const Whole<Explanation>& whole, bool is_only_fault) {
  const Finding* fault = largest_cause(whole.findings);
  if (fault == nullptr) return "";
  if (whole.methods[0].ops.planning) return fmt::format(" {}.", fault->subject);
  return fmt::format(" {} is {}.", is_only_fault ? "The problem" : "Another problem",
                     fault->subject);
}

std::string summary_without_cause(const Whole<Explanation>& whole) {
  const auto has_low = [](const std::vector<Finding>& findings) {
    return std::ranges::count(findings, Severity::Low, &Finding::severity) > 0;
  };
  const bool has_trifles = has_low(whole.findings) ||
                           std::ranges::any_of(whole.methods, has_low, &Explanation::findings);
  const std::string methods = count_of(whole.methods.size(), "method");
  const std::string fault = fault_of_file(whole, true);
  const auto closed = std::ranges::find_if(whole.methods, closed_call_of);
  std::string verdict =
      !fault.empty() ? fmt::format("No op stands out in the {}.{}", methods, fault)
      : closed != whole.methods.end()
          ? nothing_seen_beside(*closed_call_of(*closed))
          : fmt::format("Nothing {}to fix in the {}.", has_trifles ? "major " : "", methods);
  const MethodCost& slowest = whole.costs[0];
  if (!whole.workload.is_known() || !slowest.share) return verdict;
  return fmt::format("{} {} of the workload goes to {}.", verdict, format_share(*slowest.share),
                     slowest.name);
}

// "In decoder, 67% of each call goes to ... (41% of the workload)."
std::string largest_cause_in(const Whole<Explanation>& whole, size_t place) {
  const Explanation& method = whole.methods[place];
  const MethodCost& cost = whole.costs[place];
  const Finding& cause = *largest_cause(method.findings);
  std::string text = method.ops.planning ? fmt::format("In {}: {}", cost.name, cause.subject)
                     : cause.share
                         ? fmt::format("In {}, {}{} of each call goes to {}", cost.name,
                                       method.ops.basis == Basis::Measured ? "" : "an estimated ",
                                       format_share(*cause.share), cause.subject)
                         : fmt::format("In {}, the fault is {}", cost.name, cause.subject);
  if (cost.calls == 0) return text + " (the workload does not call it).";
  if (!whole.workload.is_known() || !whole.total_ms || !cause.share) return text + ".";
  return fmt::format("{} ({} of the workload).", text,
                     format_share(cost_of(cause, cost) / *whole.total_ms));
}

std::string causes_in(const Whole<Explanation>& whole) {
  std::vector<size_t> faulty;
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    if (largest_cause(whole.methods[i].findings) != nullptr) faulty.push_back(i);
  }
  if (faulty.empty()) return summary_without_cause(whole);
  std::string text = largest_cause_in(whole, faulty[0]);
  if (faulty.size() > 1) text += " " + largest_cause_in(whole, faulty[1]);
  if (faulty.size() > 2)
    text +=
        fmt::format(" There is more to fix in {}.", count_of(faulty.size() - 2, "other method"));
  const Finding* fault = largest_cause(whole.findings);
  return fault != nullptr && fault->severity == Severity::High ? text + fault_of_file(whole, false)
                                                               : text;
}

}  // namespace

std::string summary_of(const Explanation& method) {
  return after_stalls({&method, 1}, causes_in(method));
}

std::string summary_of(const Whole<Explanation>& whole) {
  if (whole.methods.size() == 1) return whole.methods[0].summary;
  return after_stalls(whole.methods, causes_in(whole));
}

}  // namespace modelwhy
