#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"

namespace modelwhy {
namespace {

bool has_devices(const OpTable& ops) {
  return std::ranges::any_of(ops.rows, [](const OpRow& row) { return !row.device.empty(); });
}

Figures figures_of(const DeviceTimes& times) {
  Figures figures{"Measured on " + times.machine};
  const auto add = [&](const std::string& name, std::optional<double> ms) {
    if (ms) figures.items.push_back({name, {format_ms(*ms)}, word_for(Basis::Measured)});
  };
  add("compile", times.compile_ms);
  add("first load", times.first_load_ms);
  add("cached load", times.cached_load_ms);
  if (times.call_ms) add("call", times.call_ms->median);
  return figures;
}

std::string basis_of_plan(const Overview& overview, const OpTable& ops, const Planning& planning) {
  if (ops.basis == Basis::Predicted) {
    const bool may_use_gpu = std::ranges::count(planning.units, "gpu") > 0;
    return fmt::format("Predicted from the file for an {} ({}){}.{}", planning.chip,
                       join(planning.units, ", "), overview.device_times ? "" : "; nothing was run",
                       may_use_gpu ? " GPU estimates are rough." : "");
  }
  if (!has_devices(ops)) return "The record holds no plan; give the model too, for a prediction.";
  const bool is_alone = overview.records == Lines{overview.path};
  const auto differing =
      std::ranges::count_if(ops.rows, [](const OpRow& row) { return !row.disagreement.empty(); });
  return fmt::format(
      "Planned by Core ML{}.{}",
      is_alone ? "" : ", as recorded in " + join(overview.records, " and "),
      differing == 0 ? ""
                     : fmt::format(" The prediction differs for {}.", count_of(differing, "op")));
}

std::string work_of_plan(const OpTable& ops, const Planning& planning) {
  if (!planning.weight_bytes || !planning.peak_activation_bytes || !ops.has_work()) return "";
  OpGroup all;
  for (const OpGroup& group : group_ops(ops, "device")) all += group;
  const auto unknown = std::ranges::count(ops.rows, false, &OpRow::has_work);
  return fmt::format(
      "{}, {} flops, {} moved, {} of weights, activations peak at {}{}", count_of(all.count, "op"),
      format_count(all.flops), format_bytes(all.bytes), format_bytes(*planning.weight_bytes),
      format_bytes(*planning.peak_activation_bytes),
      unknown == 0 ? "" : fmt::format("; {} of unknown size left out", count_of(unknown, "op")));
}

Table short_list(const std::string& lead, Rows rows, const std::string& alignment) {
  const size_t count = rows.size();
  rows.resize(std::min(count, kMostTableRows));
  return {
      .rows = std::move(rows),
      .alignment = alignment,
      .lead = lead,
      .caption = count > kMostTableRows ? fmt::format("and {} more", count - kMostTableRows) : ""};
}

Table switches_table(const OpTable& ops, const Planning& planning) {
  Rows rows;
  rows.reserve(planning.switches.size());
  for (const auto& [last, next] : planning.switches) {
    rows.push_back({ops.rows[last].device + " -> " + ops.rows[next].device,
                    fmt::format("at #{} {}", next, ops.rows[next].type)});
  }
  std::string lead =
      rows.empty() ? "No device switch" : count_of(rows.size(), "device switch", "device switches");
  if (planning.charges_ms > 0)
    lead += fmt::format("; on an {}, launches and switches add {} to the ops' estimates",
                        planning.chip, format_ms(planning.charges_ms));
  return short_list(lead, std::move(rows), "ll");
}

}  // namespace

void add_planning(Blocks& blocks, const Overview& overview, const OpTable& ops) {
  blocks.say(work_of_plan(ops, ops.planning.value()));
  blocks.say(basis_of_plan(overview, ops, *ops.planning));
  if (overview.device_times) blocks.add(figures_of(*overview.device_times));
}

void add_plan_lists(Blocks& blocks, const OpTable& ops) {
  if (has_devices(ops)) blocks.add(switches_table(ops, ops.planning.value()));
  std::map<std::string, size_t> refusals;
  for (const OpRow& row : ops.rows) {
    if (row.is_refused) ++refusals[row.reason];
  }
  Rows rows;
  rows.reserve(refusals.size());
  for (const auto& [reason, count] : refusals) rows.push_back({count_of(count, "op"), reason});
  if (!rows.empty()) blocks.add(short_list("Refusals", rows, "rl"));
}

}  // namespace modelwhy
