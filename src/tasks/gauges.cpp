#include "tasks/gauges.h"

#include <fmt/format.h>

#include <algorithm>

#include "tasks/compare_methods.h"
#include "tasks/profile.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

using budget::Metric;

constexpr std::string_view kAne = "ane";

Reading none(std::string obstacle) { return {.obstacle = std::move(obstacle)}; }

template <typename Predicate>
Reading share_of(const OpTable& ops, Predicate counts) {
  double part = 0;
  double whole = 0;
  for (const OpRow& row : ops.rows) {
    whole += row.share.value_or(0);
    if (counts(row)) part += row.share.value_or(0);
  }
  return whole > 0 ? Reading{part / whole, ops.basis} : none("none of its ops has a known cost");
}

// In a .pte, each delegate call is a place of its own, and all kernels are one.
size_t delegate_boundaries(const OpTable& ops) {
  size_t count = 0;
  const OpRow* last = nullptr;
  for (const OpRow& row : ops.rows) {
    const bool is_kernel = row.device == kKernelDevice;
    if (is_kernel && row.kind >= Kind::View) continue;  // bookkeeping, which moves no data
    if (last != nullptr && last->instruction != row.instruction &&
        !(is_kernel && last->device == kKernelDevice))
      ++count;
    last = &row;
  }
  return count;
}

// A finding that has no time of its own grows with that of its ops.
double time_of(const Finding& finding, const OpTable& ops) {
  if (finding.time_ms) return *finding.time_ms;
  double ms = 0;
  for (const OpId op : finding.ops) ms += ops.row_of(op).time_ms.value_or(0);
  return ms;
}

Reading delegated_share(const Explanation& method) {
  const OpTable& ops = method.ops;
  if (ops.planning && method.overview.delegates.empty())
    return none("a Core ML model has no delegates; use min_ane_share");
  if (const auto backend = uncosted_backend(ops))
    return none(fmt::format(
        "the time in {} cannot be predicted; give an ETDump, or use max_device_switches",
        *backend));
  return share_of(ops, [](const OpRow& row) { return row.device != kKernelDevice; });
}

Reading ane_share(const Explanation& method) {
  const OpTable& ops = method.ops;
  if (!ops.planning) return none("it does not call Core ML; use min_delegated_share");
  if (std::ranges::count(ops.planning->units, kAne) == 0)
    return none("its compute units leave out the Neural Engine");
  return share_of(ops, [](const OpRow& row) { return row.device == kAne; });
}

Reading device_switches(const Explanation& method) {
  const OpTable& ops = method.ops;
  if (std::ranges::all_of(ops.rows, [](const OpRow& row) { return row.device.empty(); }))
    return none("none of its ops has a known device");
  const auto boundaries = static_cast<double>(delegate_boundaries(ops));
  if (!ops.planning) return {boundaries};
  return {boundaries + static_cast<double>(ops.planning->switches.size()), ops.basis};
}

}  // namespace

std::vector<Site> sites_of(const Whole<Explanation>& whole) {
  std::vector<Site> sites = {std::nullopt};
  for (size_t i = 0; i < whole.methods.size(); ++i) sites.emplace_back(i);
  return sites;
}

const std::vector<Finding>& findings_at(const Whole<Explanation>& whole, Site site) {
  return site ? whole.methods[*site].findings : whole.findings;
}

std::string method_at(const Whole<Explanation>& whole, Site site) {
  return site ? whole.methods[*site].overview.method : "";
}

Gauges::Gauges(const Whole<Explanation>& whole, ModelOptions options)
    : whole_(whole), options_(std::move(options)), may_run_(options_.may_run) {
  options_.may_run = false;
  options_.more_paths.clear();
}

Reading Gauges::read(Metric metric, size_t method) {
  const Explanation& explained = whole_.methods[method];
  switch (metric) {
    case Metric::FileSize:
      return {static_cast<double>(size().file.bytes)};
    case Metric::PlannedMemory:
      return planned_memory(explained);
    case Metric::PeakMemory:
      return peak_memory(explained);
    case Metric::DelegatedShare:
      return delegated_share(explained);
    case Metric::AneShare:
      return ane_share(explained);
    case Metric::PromptRate:
    case Metric::TokenRate:
      return rate(metric, explained);
    case Metric::DeviceSwitches:
      break;
  }
  return device_switches(explained);
}

const SizeAccount& Gauges::size() {
  if (!size_) size_ = account_for_size(options_);
  return *size_;
}

const Explanation& Gauges::predicted(const Explanation& method) {
  if (method.ops.basis == Basis::Predicted)
    return method;  // NOLINT(*-return-const-ref-*): is held by the check
  if (!predicted_) predicted_ = explain(options_, false);
  const auto found = std::ranges::find(predicted_->methods, method.overview.method,
                                       [](const Explanation& one) { return one.overview.method; });
  return found != predicted_->methods.end() ? *found : predicted_->methods[predicted_->main];
}

budget::Costs Gauges::costs_of(const std::string& id, Site site) {
  using budget::Cost;
  budget::Costs costs;
  for (const Finding& finding : findings_at(whole_, site)) {
    if (finding.id != id) continue;
    costs[Cost::Ops] += static_cast<double>(finding.ops.size());
    costs[Cost::Severity] = std::max(costs[Cost::Severity], budget::gravity_of(finding.severity));
  }
  if (!site) return costs;
  const auto add_time = [&](Cost cost, const Explanation& method) {
    for (const Finding& finding : method.findings) {
      if (const double ms = finding.id == id ? time_of(finding, method.ops) : 0; ms > 0)
        costs[cost] += ms;
    }
  };
  const Explanation& method = whole_.methods[*site];
  if (method.ops.basis == Basis::Measured) add_time(Cost::MeasuredMs, method);
  add_time(Cost::PredictedMs, predicted(method));
  return costs;
}

MethodMemory Gauges::memory_of(const Explanation& method, bool may_run) const {
  ModelOptions own = options_;
  own.may_run = may_run;
  if (whole_.methods.size() > 1) own.method = method.overview.method;
  return account_for_size(own);
}

Reading Gauges::peak_memory(const Explanation& method) {
  const size::Memory memory = memory_of(method, may_run_).memory;
  if (!memory.measured) return {static_cast<double>(memory.total_bytes()), Basis::Predicted};
  return {static_cast<double>(memory.measured->peak_bytes - memory.measured->runtime_bytes),
          Basis::Measured};
}

Reading Gauges::rate(Metric metric, const Explanation& method) {
  if (!may_run_) return none("it must be run for that");
  const auto [known, is_new] = generation_.try_emplace(method.overview.method);
  if (is_new) {
    ModelOptions own = options_;
    if (whole_.methods.size() > 1) own.method = method.overview.method;
    const Subject subject = open_subject(own);
    known->second = generation_of({&subject});
  }
  if (known->second.empty()) return none("it is not a language model's step in a .pte");
  const Generation& generation = known->second[0];
  return {metric == Metric::PromptRate ? generation.prompt_rate() : generation.token_rate(),
          Basis::Measured};
}

Reading Gauges::planned_memory(const Explanation& method) {
  const size::Memory memory = memory_of(method, false).memory;
  if (memory.planned_bytes) return {static_cast<double>(*memory.planned_bytes)};
  if (memory.live_peak_bytes == 0) return none("the sizes of its tensors are not known");
  return {static_cast<double>(memory.live_peak_bytes), Basis::Predicted};
}

}  // namespace modelwhy
