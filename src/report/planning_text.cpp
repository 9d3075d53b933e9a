#include "report/planning_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "report/text_parts.h"

namespace modelwhy {
namespace {

using Style = Page::Style;

constexpr size_t kMostRows = 12;

bool has_devices(const OpTable& ops) {
  return std::ranges::any_of(ops.rows, [](const OpRow& row) { return !row.device.empty(); });
}

void write_device_times(Page& page, const DeviceTimes& times) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view what, std::optional<double> ms) {
    if (ms) parts.push_back(fmt::format("{} {}", what, format_ms(*ms)));
  };
  add("compile", times.compile_ms);
  add("first load", times.first_load_ms);
  add("cached load", times.cached_load_ms);
  if (times.call_ms) add("call", times.call_ms->median);
  if (!parts.empty())
    page.paragraph(fmt::format("Measured on {}: {}", times.machine, join(parts, ", ")));
}

void write_basis(Page& page, const Overview& overview, const OpTable& ops,
                 const Planning& planning) {
  if (ops.basis == Basis::Predicted) {
    const bool may_use_gpu = std::ranges::count(planning.units, "gpu") > 0;
    page.paragraph(fmt::format("Predicted from the file for {}, with an {}'s constants{}.{}",
                               join(planning.units, ", "), planning.chip,
                               overview.device_times ? "" : "; nothing was run",
                               may_use_gpu ? " The GPU's figures rest on one model." : ""));
    return;
  }
  if (!has_devices(ops))
    return page.paragraph("The record holds no plan; give the model too, for a prediction.");
  const bool is_alone = overview.records == std::vector{overview.path};
  const auto differing =
      std::ranges::count_if(ops.rows, [](const OpRow& row) { return !row.disagreement.empty(); });
  page.paragraph(fmt::format(
      "Planned by Core ML{}.{}",
      is_alone ? "" : ", as recorded in " + join(overview.records, " and "),
      differing == 0 ? ""
                     : fmt::format(" The prediction differs for {}.", count_of(differing, "op"))));
}

void write_work(Page& page, const OpTable& ops, const Planning& planning) {
  if (!planning.weight_bytes || !planning.peak_activation_bytes || !ops.has_work()) return;
  OpGroup all;
  for (const OpGroup& group : group_ops(ops, "device")) all += group;
  const auto unknown = std::ranges::count(ops.rows, false, &OpRow::has_work);
  page.paragraph(fmt::format(
      "{}, {} flops, {} moved, {} of weights, activations peak at {}{}", count_of(all.count, "op"),
      format_count(all.flops), format_bytes(all.bytes), format_bytes(*planning.weight_bytes),
      format_bytes(*planning.peak_activation_bytes),
      unknown == 0 ? "" : fmt::format("; {} of unknown size left out", count_of(unknown, "op"))));
}

void write_list(Page& page, const std::string& title, std::vector<std::vector<std::string>> rows,
                std::string_view alignment) {
  page.blank();
  page.paragraph(title, Style::Strong);
  const size_t count = rows.size();
  rows.resize(std::min(count, kMostRows));
  page.table({}, std::move(rows), alignment, 2);
  if (count > kMostRows) page.line(fmt::format("and {} more", count - kMostRows), Style::Faint, 2);
}

void write_switches(Page& page, const OpTable& ops, const Planning& planning) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(planning.switches.size());
  for (const auto& [last, next] : planning.switches) {
    rows.push_back({ops.rows[last].device + " -> " + ops.rows[next].device,
                    fmt::format("at #{} {}", next, ops.rows[next].type)});
  }
  const std::string charges =
      planning.charges_ms == 0
          ? ""
          : fmt::format(
                "; launches and switches are charged {} on an {}, besides the ops' estimates",
                format_ms(planning.charges_ms), planning.chip);
  write_list(page,
             (rows.empty() ? "No device switch"
                           : count_of(rows.size(), "device switch", "device switches")) +
                 charges,
             rows, "ll");
}

void write_refusals(Page& page, const OpTable& ops) {
  std::map<std::string, size_t> counts;
  for (const OpRow& row : ops.rows) {
    if (row.is_refused) ++counts[row.reason];
  }
  std::vector<std::vector<std::string>> rows;
  rows.reserve(counts.size());
  for (const auto& [reason, count] : counts) rows.push_back({count_of(count, "op"), reason});
  if (!rows.empty()) write_list(page, "Refusals", rows, "rl");
}

}  // namespace

void write_planning(Page& page, const Overview& overview, const OpTable& ops,
                    const Planning& planning, bool is_first) {
  write_work(page, ops, planning);
  if (is_first || ops.basis != Basis::Predicted) {
    write_basis(page, overview, ops, planning);
  } else {
    page.paragraph("Predicted from the file.");
  }
  if (overview.device_times) write_device_times(page, *overview.device_times);
}

void write_plan_totals(Page& page, const OpTable& ops, const Planning& planning) {
  page.blank();
  write_groups(page, ops, "type", kMostRows);
  if (has_devices(ops)) write_switches(page, ops, planning);
  write_refusals(page, ops);
}

}  // namespace modelwhy
