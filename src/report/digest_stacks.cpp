#include <fmt/format.h>

#include "base/text.h"
#include "report/digest_parts.h"
#include "tasks/stacks.h"

namespace modelwhy {
namespace {

using Chart = Digest::Chart;

// The values of each figure are in the order of the sides.
void add_totals(Digest& digest) {
  Digest::Figure time{"Processor time", {}, word_for(Basis::Measured)};
  Digest::Figure functions{"Functions"};
  for (const Side& side : digest.sides) {
    const Stacks& stacks = side.profile->stacks;
    digest.context.push_back(fmt::format("{}{} ({}, {} {}).",
                                         side.label.empty() ? "" : side.label + ": ", stacks.path,
                                         stacks.format, format_count(stacks.total), stacks.unit));
    for (const std::string& warning : stacks.warnings)
      digest.notes.push_back("Warning: " + warning);
    if (const auto ms = side.profile->ms_of_share(1)) time.values.push_back(format_ms(*ms));
    functions.values.push_back(std::to_string(side.profile->breakdown.frames.size()));
  }
  if (time.values.size() == digest.sides.size()) digest.figures.push_back(time);
  digest.figures.push_back(functions);
}

Chart chart_of(Chart chart, const std::vector<StackChange>& changes, size_t most,
               const StackComparison& comparison) {
  for (size_t i = 0; i < std::min(changes.size(), most); ++i) {
    const auto& [name, activity, before, after] = changes[i];
    chart.rows.push_back({name,
                          {before, after * comparison.ratio.value_or(1)},
                          {time_and_share(comparison.before.ms_of_share(before), before),
                           time_and_share(comparison.after.ms_of_share(after), after)}});
  }
  return chart;
}

}  // namespace

Digest digest_of(const StackProfile& profile) {
  Digest digest{.title = file_name_of(profile.stacks.path),
                .verdict = profile.summary,
                .notes = profile.notes,
                .sides = {{.profile = &profile}}};
  add_totals(digest);
  const auto row = [&](std::string name, double share) {
    return Chart::Row{
        std::move(name), {share}, {time_and_share(profile.ms_of_share(share), share)}};
  };
  Chart classes{"Samples by class", word_for(Basis::Measured), "device"};
  for (const auto& [name, share] : group_frames(profile.breakdown, "type"))
    classes.rows.push_back(row(name, share));
  Chart frames{"Costliest functions", word_for(Basis::Measured), "type"};
  for (const Breakdown::HotFrame& frame : profile.breakdown.frames) {
    if (frames.rows.size() < kMostChartRows)
      frames.rows.push_back(row(label_of(frame), frame.share));
  }
  digest.charts = {classes, frames};
  return digest;
}

Digest digest_of(const StackComparison& comparison) {
  const std::string basis = word_for(Basis::Measured);
  Digest digest{.title = file_name_of(comparison.before.stacks.path) + " against " +
                         file_name_of(comparison.after.stacks.path),
                .verdict = comparison.summary,
                .notes = comparison.notes,
                .charts = {chart_of({"Samples by class", basis, "device"}, comparison.classes,
                                    comparison.classes.size(), comparison),
                           chart_of({"Functions that changed most", basis, "type"},
                                    comparison.frames, kMostChartRows, comparison)},
                .sides = {{.profile = &comparison.before, .label = "A"},
                          {.profile = &comparison.after, .label = "B"}},
                .has_one_scale = comparison.ratio.has_value()};
  add_totals(digest);
  return digest;
}

}  // namespace modelwhy
