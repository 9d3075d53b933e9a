#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/compare_report.h"
#include "report/compare_words.h"
#include "report/digest_parts.h"
#include "report/measurement_text.h"
#include "report/ratio_words.h"

// The digest of `compare`.
namespace modelwhy {
namespace {

Digest::Chart chart_of(std::vector<ComparisonRow> rows, const std::string& key,
                       const Comparison& comparison) {
  const OpTable& a = comparison.before.ops;
  const OpTable& b = comparison.after.ops;
  const bool is_timed = a.basis == Basis::Measured && b.basis == Basis::Measured;
  if (is_timed) {
    std::ranges::stable_sort(rows, std::greater(), [](const ComparisonRow& row) {
      return std::max(row.before.time_ms, row.after.time_ms);
    });
  }
  if (rows.size() > kMostChartRows) {
    ComparisonRow others{fmt::format("({} more)", rows.size() - kMostChartRows + 1)};
    for (; rows.size() >= kMostChartRows; rows.pop_back()) {
      others.before += rows.back().before;
      others.after += rows.back().after;
    }
    rows.push_back(others);
  }
  Digest::Chart chart{fmt::format("{} by {}", is_timed ? "Time" : "Ops", key), "", key};
  if (is_timed || (key == "device" && a.planning && b.planning)) {
    chart.basis = word_for(a.basis) + (a.basis == b.basis ? "" : " and " + word_for(b.basis));
  }
  for (const ComparisonRow& row : rows) {
    Digest::Chart::Row& drawn = chart.rows.emplace_back(Digest::Chart::Row{row.name});
    for (const OpGroup* group : {&row.before, &row.after}) {
      drawn.amounts.push_back(is_timed ? group->time_ms : static_cast<double>(group->count));
      drawn.texts.push_back(count_of(group->count, "op") +
                            (is_timed ? ", " + format_ms(group->time_ms) : ""));
    }
  }
  return chart;
}

std::optional<Digest::Figure> figure_of(const TimeChange& change, const std::string& measured_name,
                                        const std::string& estimated_name) {
  if (!change.ratio) return std::nullopt;
  const std::string basis = word_for(change.basis);
  if (!change.interval)
    return Digest::Figure{estimated_name, {"1.00x", format_factor(*change.ratio) + "x"}, basis};
  const auto [before, after] = compared_times(change);
  return Digest::Figure{measured_name, {before, after}, basis};
}

Digest digest_of_pair(const Comparison& comparison) {
  const Explanation& a = comparison.before;
  const Explanation& b = comparison.after;
  Digest digest{
      .title = file_name_of(a.overview.path) + " against " + file_name_of(b.overview.path),
      .verdict = comparison.summary,
      .notes = comparison.notes,
      .charts = {chart_of(comparison.types, "type", comparison),
                 chart_of(comparison.devices, "device", comparison)},
      .sides = {{.overview = &a.overview, .ops = &a.ops, .label = "A"},
                {.overview = &b.overview, .ops = &b.ops, .label = "B"}},
      .has_one_scale = comparison.ratio && a.ops.basis == b.ops.basis};
  if (comparison.interval) {
    digest.notes.insert(digest.notes.begin(), comparison.summary);
    digest.verdict = call_verdict(comparison);
  }
  for (const Side& side : digest.sides) add_context(digest, side);
  for (const Explanation* one : {&a, &b}) {
    if (one->measurement)
      digest.context.push_back((one == &a ? "A: " : "B: ") + origin_of(*one->measurement) + ".");
  }
  if (auto figure = figure_of(comparison, "Call", "Time of a call"))
    digest.figures.push_back(std::move(*figure));
  digest.figures.push_back({"Ops", counts_of(a.ops.rows.size(), b.ops.rows.size())});
  if (a.ops.planning && b.ops.planning) {
    digest.figures.push_back(
        {"Device switches",
         counts_of(a.ops.planning->switches.size(), b.ops.planning->switches.size()),
         word_for(std::max(a.ops.basis, b.ops.basis))});
  }
  digest.figures.push_back({"File", bytes_of(a.overview.file_bytes, b.overview.file_bytes)});
  for (const Finding& finding : comparison.lost)
    digest.findings.push_back({&finding, 0, std::string(kLost)});
  for (const Finding& finding : comparison.gained)
    digest.findings.push_back({&finding, 1, std::string(kGained)});
  for (const Finding& finding : comparison.kept) {
    const auto old = std::ranges::find(a.findings, finding.id, &Finding::id);
    const bool has_moved = old != a.findings.end() && old->severity != finding.severity;
    digest.findings.push_back(
        {&finding, 1, "in both", has_moved ? std::string(name_of(old->severity)) : ""});
  }
  return digest;
}

}  // namespace

std::vector<std::string> bytes_of(uint64_t before, uint64_t after) {
  return {format_bytes(static_cast<double>(before)), format_bytes(static_cast<double>(after))};
}

std::vector<std::string> counts_of(size_t before, size_t after) {
  return {std::to_string(before), std::to_string(after)};
}

Digest digest_of(const FileComparison& files) {
  if (files.methods.size() == 1) {
    Digest digest = digest_of_pair(files.methods[0]);
    std::ranges::move(notes_on(files), std::back_inserter(digest.notes));
    return digest;
  }
  Digest digest{
      .title = file_name_of(files.before.path) + " against " + file_name_of(files.after.path),
      .verdict = files_verdict(files),
      .notes = notes_on(files),
      .tables = {compared_methods(files)}};
  add_context(digest, {.overview = &files.before, .label = "A"});
  add_context(digest, {.overview = &files.after, .label = "B"});
  if (auto figure = figure_of(files.total, "All calls", "Time of all calls"))
    digest.figures.push_back(std::move(*figure));
  digest.figures.push_back({"File", bytes_of(files.before.file_bytes, files.after.file_bytes)});
  for (const Comparison& method : files.methods) {
    Digest& part = digest.parts.emplace_back(digest_of_pair(method));
    part.title = method.after.overview.method;
    part.calls = files.calls_of(method);
    std::erase_if(part.figures, [](const Digest::Figure& one) { return one.name == "File"; });
    leave_to_whole(part, digest);
  }
  return digest;
}

}  // namespace modelwhy
