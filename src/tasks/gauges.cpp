#include "tasks/gauges.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

Gauges::Gauges(const Explanation& explanation, ModelOptions options)
    : explanation_(explanation), options_(std::move(options)) {
  options_.may_run = false;
}

Reading Gauges::read(Metric metric) {
  switch (metric) {
    case Metric::FileSize:
      return {static_cast<double>(size().file.bytes)};
    case Metric::PlannedMemory:
      return planned_memory();
    case Metric::DelegatedShare:
      return delegated_share();
    case Metric::AneShare:
      return ane_share();
    case Metric::DeviceSwitches:
      break;
  }
  return device_switches();
}

const SizeAccount& Gauges::size() {
  if (!size_) size_ = account_for_size(options_);
  return *size_;
}

const Explanation& Gauges::predicted() {
  if (explanation_.ops.basis == Basis::Predicted) return explanation_;
  if (!predicted_) {
    ModelOptions alone = options_;
    alone.more_paths.clear();
    predicted_ = explain_method(alone, false);
  }
  return *predicted_;
}

budget::Costs Gauges::costs_of(const std::string& id) {
  using budget::Cost;
  budget::Costs costs;
  for (const Finding& finding : explanation_.findings) {
    if (finding.id != id) continue;
    costs[Cost::Ops] += static_cast<double>(finding.ops.size());
    costs[Cost::Severity] = std::max(costs[Cost::Severity], budget::gravity_of(finding.severity));
    if (const double ms = time_of(finding, explanation_.ops);
        ms > 0 && explanation_.ops.basis == Basis::Measured)
      costs[Cost::MeasuredMs] += ms;
  }
  for (const Finding& finding : predicted().findings) {
    if (const double ms = finding.id == id ? time_of(finding, predicted().ops) : 0; ms > 0)
      costs[Cost::PredictedMs] += ms;
  }
  return costs;
}

Reading Gauges::planned_memory() {
  const size::Memory& memory = size().memory;
  if (memory.planned_bytes) return {static_cast<double>(*memory.planned_bytes)};
  if (memory.live_peak_bytes == 0) return none("the sizes of its tensors are not known");
  return {static_cast<double>(memory.live_peak_bytes), Basis::Predicted};
}

Reading Gauges::delegated_share() const {
  const OpTable& ops = explanation_.ops;
  if (ops.planning && explanation_.overview.delegates.empty())
    return none("a Core ML model has no delegates; use min_ane_share");
  if (const auto backend = uncosted_backend(ops))
    return none(fmt::format(
        "the time in {} cannot be predicted; give an ETDump, or use max_device_switches",
        *backend));
  return share_of(ops, [](const OpRow& row) { return row.device != kKernelDevice; });
}

Reading Gauges::ane_share() const {
  const OpTable& ops = explanation_.ops;
  if (!ops.planning) return none("it does not call Core ML; use min_delegated_share");
  if (std::ranges::count(ops.planning->units, kAne) == 0)
    return none("its compute units leave out the Neural Engine");
  return share_of(ops, [](const OpRow& row) { return row.device == kAne; });
}

Reading Gauges::device_switches() const {
  const OpTable& ops = explanation_.ops;
  if (std::ranges::all_of(ops.rows, [](const OpRow& row) { return row.device.empty(); }))
    return none("none of its ops has a known device");
  const auto boundaries = static_cast<double>(delegate_boundaries(ops));
  if (!ops.planning) return {boundaries};
  return {boundaries + static_cast<double>(ops.planning->switches.size()), ops.basis};
}

std::optional<std::string> uncosted_backend(const OpTable& ops) {
  const auto call = std::ranges::find(ops.rows, Kind::Delegate, &OpRow::kind);
  if (call == ops.rows.end() || ops.basis == Basis::Measured) return std::nullopt;
  return call->device;
}

}  // namespace modelwhy
