#include "tasks/whole.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {
namespace {

bool holds(const std::vector<std::string>& texts, const std::string& text) {
  return std::ranges::count(texts, text) > 0;
}

Overview shared_overview(const std::vector<MethodView>& methods) {
  Overview file = *methods[0].overview;
  file.method.clear();
  file.signature.clear();
  file.device_times.reset();
  file.size.reset();
  for (const MethodView& method : methods) {
    const Overview& own = *method.overview;
    std::erase_if(file.remarks, [&](const std::string& text) { return !holds(own.remarks, text); });
    std::erase_if(file.warnings, [&](const auto& text) { return !holds(own.warnings, text); });
    for (const std::string& delegate : own.delegates) {
      if (!holds(file.delegates, delegate)) file.delegates.push_back(delegate);
    }
    if (file.unconfined.empty()) file.unconfined = own.unconfined;
  }
  return file;
}

// A clock, Core ML's estimates and ours for ExecuTorch are three scales, and the time in a backend
// that we cannot see into is on none.
std::optional<int> scale_of(const OpTable& ops) {
  if (ops.basis == Basis::Measured) return 0;
  if (!ops.has_times() || std::ranges::count(ops.rows, Kind::Delegate, &OpRow::kind) > 0) return {};
  return ops.planning ? 1 : 2;
}

double workload_ms(const MethodCost& cost) {
  return static_cast<double>(cost.calls) * cost.call_ms.value_or(0);
}

std::vector<MethodCost> costs_of(const std::vector<MethodView>& methods, WholeFile& file) {
  std::vector<MethodCost> costs;
  std::set<std::optional<int>> scales;
  double total_ms = 0;
  for (const auto& [overview, ops, findings] : methods) {
    const MethodCost& cost = costs.emplace_back(
        MethodCost{overview->method, file.workload.calls_of(overview->method),
                   ops->has_times() ? std::optional(ops->total_ms) : std::nullopt, ops->basis});
    if (cost.calls > 0) scales.insert(scale_of(*ops));
    total_ms += workload_ms(cost);
  }
  if (scales.size() != 1 || !*scales.begin() || total_ms <= 0) return costs;
  file.total_ms = total_ms;
  for (MethodCost& cost : costs) cost.share = workload_ms(cost) / total_ms;
  return costs;
}

auto badness_of(const MethodView& method, const MethodCost& cost) {
  const Finding* cause = method.findings == nullptr ? nullptr : largest_cause(*method.findings);
  const double ms = cost.calls > 0 ? workload_ms(cost) : cost.call_ms.value_or(0);
  // Core ML's gravest findings are about a load that may never end.
  const bool is_grave = cause != nullptr && method.ops->planning && !cause->share &&
                        cause->severity == Severity::High;
  return std::tuple(cost.calls > 0, is_grave, cause == nullptr ? 0 : cost_of(*cause, cost),
                    cause != nullptr, ms);
}

}  // namespace

std::vector<size_t> rank_methods(const std::vector<MethodView>& methods, WholeFile& file) {
  file.overview = shared_overview(methods);
  const std::vector<MethodCost> costs = costs_of(methods, file);
  std::vector<size_t> order(methods.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t place) { return badness_of(methods[place], costs[place]); });
  for (const size_t place : order) file.costs.push_back(costs[place]);
  file.main = std::ranges::find(order, 0) - order.begin();
  return order;
}

const Finding* largest_cause(const std::vector<Finding>& findings) {
  const Finding* largest = nullptr;
  for (const Finding& finding : findings) {
    if (finding.severity > Severity::Medium) continue;
    const bool leads_untimed = largest != nullptr && largest->certainty && !largest->share;
    if (largest == nullptr || (!leads_untimed && finding.share > largest->share))
      largest = &finding;
  }
  return largest;
}

double cost_of(const Finding& finding, const MethodCost& method) {
  if (!finding.share) return 0;
  return static_cast<double>(std::max<size_t>(method.calls, 1)) *
         finding.time_ms.value_or(*finding.share * method.call_ms.value_or(0));
}

Overview own_part(Overview method, const Overview& file) {
  std::erase_if(method.remarks, [&](const auto& text) { return holds(file.remarks, text); });
  std::erase_if(method.warnings, [&](const auto& text) { return holds(file.warnings, text); });
  method.unconfined.clear();
  return method;
}

void require_methods(const Workload& workload, const std::string& path,
                     const std::vector<std::string>& methods) {
  for (const auto& [name, calls] : workload.calls) {
    if (holds(methods, name)) continue;
    if (methods.empty()) fail("--calls: {} names no methods; give the model too", path);
    fail("--calls: {} has no method '{}'; it has {}", path, name, join(methods, ", "));
  }
}

}  // namespace modelwhy
