#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/lineup.h"
#include "report/describe/outputs.h"

namespace modelwhy {
namespace {

// The best evidence first.
std::vector<TimeScale> scales_in(const Lineup& lineup) {
  std::vector<TimeScale> scales;
  for (const LineupRow& row : lineup.rows) {
    for (const LineupTime& time : row.times) {
      if (std::ranges::count(scales, time.scale) == 0) scales.push_back(time.scale);
    }
  }
  std::ranges::stable_sort(scales, {}, &TimeScale::basis);
  return scales;
}

std::string least_bytes_cell(std::optional<double> bytes, bool is_partial) {
  return bytes ? (is_partial ? ">" : "") + format_bytes(*bytes) : "";
}

std::string needs_cell(const LineupRow& row) {
  std::vector<std::string> needs;
  if (!row.executorch.empty()) needs.push_back("ET " + row.executorch);
  if (!row.ios.empty()) needs.push_back("iOS " + row.ios);
  return join(needs, ", ");
}

std::string worst_finding_cell(const LineupRow& row) {
  if (!row.explanation) return "(cannot be read)";
  const auto [finding, method] = row.worst_finding();
  if (finding == nullptr) return "none";
  return fmt::format("{} ({}{}{})", finding->id, name_of(finding->severity),
                     method.empty() ? "" : ", in ", method);
}

std::string outputs_cell(const Lineup& lineup, size_t place) {
  const std::optional<OutputChange>& change = lineup.rows[place].outputs;
  if (place == lineup.reference) return "reference";
  if (!change) return "";
  return change->worst() == nullptr ? "see below" : difference_cell(change->worst()->difference);
}

std::string calls_sentence(const Lineup& lineup) {
  for (const LineupRow& row : lineup.rows) {
    if (!row.workload.is_known() || row.times.empty()) continue;
    std::vector<std::string> calls;
    for (const auto& [name, count] : row.workload.calls)
      calls.push_back(fmt::format("{} of {}", count_of(count, "call"), name));
    return fmt::format("Times are for {}{}.", join(calls, " and "),
                       row.workload.source == Workload::Source::Recorded ? ", as recorded" : "");
  }
  const bool has_methods = std::ranges::any_of(lineup.rows, [](const LineupRow& row) {
    return !row.times.empty() && row.explanation->methods.size() > 1;
  });
  return has_methods ? "Times are for one call of each method; --calls weighs them." : "";
}

std::vector<std::string> notes_on_row(const LineupRow& row) {
  std::vector<std::string> notes = row.notes;
  if (row.outputs && !row.outputs->obstacle.empty()) {
    const bool was_run = std::ranges::any_of(
        row.times, [](const LineupTime& time) { return is_timed_now(time.scale.title); });
    std::erase(notes, row.outputs->obstacle);
    notes.push_back(fmt::format(
        "outputs not compared: {}{}", row.outputs->obstacle,
        was_run && !row.options.inputs.has_arrays() ? ". It was timed on made-up inputs" : ""));
  }
  if (row.check && !row.check->passed) notes.insert(notes.begin(), row.check->summary);
  if (!row.error.empty()) notes.insert(notes.begin(), row.error);
  return notes;
}

}  // namespace

std::string budget_verdict(const LineupRow& row) {
  if (!row.check) return "ERROR";
  return row.check->passed ? "within" : row.check->undecided ? "cannot tell" : "OVER";
}

const LineupTime* leading_time(const Lineup& lineup, size_t row) {
  const std::vector<LineupTime>& times = lineup.rows[row].times;
  for (const Ranking& ranking : lineup.rankings) {
    if (std::ranges::none_of(ranking.rows, [&](const auto& entry) { return entry.first == row; }))
      continue;
    return &*std::ranges::find(times, ranking.scale.title,
                               [](const LineupTime& time) { return time.scale.title; });
  }
  return times.empty() ? nullptr : times.data();
}

std::vector<std::string> lineup_legend(const Lineup& lineup) {
  const auto any_row = [&](auto test) { return std::ranges::any_of(lineup.rows, test); };
  std::vector<std::string> lines;
  for (const TimeScale& scale : scales_in(lineup))
    lines.push_back(fmt::format("\"{}\": {}.", scale.title, scale.meaning));
  if (lines.size() > 1) lines.emplace_back("Compare times only within a column.");
  lines.push_back(calls_sentence(lineup));
  if (any_row([](const LineupRow& row) { return row.memory_bytes.has_value(); })) {
    lines.push_back(fmt::format(
        "Memory is predicted{}.{}{}",
        lineup.rows.size() == 1 ? "" : ", and so are devices and findings without a recording",
        any_row(&LineupRow::has_closed_backend) ? " A closed backend's own memory is not counted."
                                                : "",
        any_row([](const LineupRow& row) { return !row.executorch.empty(); }) ? " ET is ExecuTorch."
                                                                              : ""));
  }
  std::vector<const OutputChange*> changes;
  for (const LineupRow& row : lineup.rows) {
    if (row.outputs && row.outputs->worst() != nullptr) changes.push_back(&*row.outputs);
  }
  if (!changes.empty()) lines.push_back(join(difference_notes(changes), " "));
  if (!lineup.was_given_inputs && lineup.rows.size() > 1 && !lineup.is_check)
    lines.emplace_back("Give --inputs to see how their outputs differ.");
  std::erase(lines, "");
  return lines;
}

Table lineup_table(const Lineup& lineup) {
  const std::vector<TimeScale> scales = scales_in(lineup);
  Table table{.title = "Models",
              .header = {"model", "budget", "size", "memory"},
              .alignment = "llrr" + std::string(scales.size(), 'r') + "rlll",
              .keeps_columns = true};
  for (const TimeScale& scale : scales) table.header.push_back(scale.title);
  table.header.insert(table.header.end(), {"difference", "device", "needs", "worst finding"});
  for (size_t i = 0; i < lineup.rows.size(); ++i) {
    const LineupRow& row = lineup.rows[i];
    std::vector<std::string>& cells = table.rows.emplace_back();
    cells = {row.name, lineup.is_check ? budget_verdict(row) : "",
             least_bytes_cell(row.file_bytes, row.lacks_weights),
             least_bytes_cell(row.memory_bytes, row.has_closed_backend)};
    for (const TimeScale& scale : scales) {
      const auto time = std::ranges::find(row.times, scale, &LineupTime::scale);
      cells.push_back(time == row.times.end() ? "" : format_ms(time->ms));
    }
    constexpr double kNearlyAll = 0.95;
    const bool is_divided = row.device_share.value_or(1) < kNearlyAll;
    cells.insert(cells.end(),
                 {outputs_cell(lineup, i),
                  row.device + (is_divided ? " " + format_share(*row.device_share) : ""),
                  needs_cell(row), worst_finding_cell(row)});
  }
  return table;
}

std::vector<std::string> lineup_notes(const Lineup& lineup) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::pair<std::string, std::vector<std::string>>>
      said;  // a note, and of which models
  for (const LineupRow& row : lineup.rows) {
    for (const std::string& note : notes_on_row(row)) {
      auto same = std::ranges::find(said, note, [](const auto& entry) { return entry.first; });
      if (same == said.end()) same = said.insert(same, {note, {}});
      same->second.push_back(row.name);
    }
  }
  std::vector<std::string> notes;
  for (const auto& [note, names] : said)
    notes.push_back(fmt::format("{}: {}{}",
                                names.size() > kMostNamed
                                    ? fmt::format("{} and {} more", names[0], names.size() - 1)
                                    : join(names, ", "),
                                note, note.ends_with('.') ? "" : "."));
  if (!lineup.has_like_work)
    notes.emplace_back(
        "The models differ in the sizes of their inputs or in their methods, so their times are "
        "not all for like work.");
  notes.insert(notes.end(), lineup.notes.begin(), lineup.notes.end());
  return notes;
}

}  // namespace modelwhy
