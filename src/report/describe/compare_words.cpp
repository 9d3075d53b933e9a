#include "report/describe/compare_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/outputs.h"
#include "report/describe/ratios.h"
#include "tasks/lineup_files.h"

namespace modelwhy {
namespace {

// "slower", "faster", "noise", or nothing.
std::string direction_of(const TimeChange& change) {
  if (!change.ratio) return "";
  if (change.interval && change.significant != true)
    return change.significant ? "noise" : "cannot tell";
  return *change.ratio > kLeastDifference       ? "slower"
         : *change.ratio < 1 / kLeastDifference ? "faster"
                                                : "";
}

// "adds split-graph; cures constant-work"
std::string changed_findings(const Comparison& method) {
  std::vector<std::string> parts;
  if (const Finding* gained = largest_cause(method.gained)) parts.push_back("adds " + gained->id);
  if (const Finding* lost = largest_cause(method.lost)) parts.push_back("fixes " + lost->id);
  return join(parts, "; ");
}

// `work` is "a call takes" or the like.
std::string time_verdict(const TimeChange& change, const FileNames& names,
                         const std::string& work) {
  const auto& [a, b] = names;
  if (!change.ratio) return fmt::format("The times of {} and {} cannot be compared.", a, b);
  const std::string factor = format_factor(*change.ratio);
  if (!change.interval)
    return fmt::format("In {}, {} {} times as long as in {} ({}).", b, work, factor, a,
                       name_of(change.basis));
  const auto [before, after] = compared_times(change);
  if (change.significant == true && *change.ratio < 1)
    return fmt::format("{} is {} times as fast as {} (interval {}): {} {} against {}.", b,
                       format_factor(1 / *change.ratio), a,
                       format_interval(change.interval->inverse()), work, after, before);
  const std::string judgement =
      !change.significant   ? fmt::format("Cannot tell whether {} is slower than {}", b, a)
      : *change.significant ? fmt::format("{} is slower than {}", b, a)
                            : fmt::format("{} and {} differ only by noise", b, a);
  return fmt::format("{}: {} {} against {}, or {} times as long (interval {}).", judgement, work,
                     after, before, factor, format_interval(*change.interval));
}

}  // namespace

FileNames names_of_files(const std::string& before, const std::string& after) {
  const Lines names = short_names({{before}, {after}});
  return {names[0], names[1]};
}

Lines bytes_before_and_after(uint64_t before, uint64_t after) {
  return {format_bytes(static_cast<double>(before)), format_bytes(static_cast<double>(after))};
}

std::array<std::string, 2> compared_times(const TimeChange& change) {
  return times_that_agree(change.call_ms.value_or(std::array<double, 2>()), [&](double ratio) {
    const bool says_as_fast = change.significant == true && change.ratio < 1;
    return format_factor(ratio) + (says_as_fast ? format_factor(1 / ratio) : "");
  });
}

std::string call_verdict(const TimeChange& change, const FileNames& names) {
  return time_verdict(change, names, "a call takes");
}

std::string files_verdict(const FileComparison& files, const FileNames& names) {
  const std::string calls = !files.workload.is_known() ? "one call of each method takes"
                            : files.workload.source == Workload::Source::Given
                                ? "your calls take"
                                : "the recorded calls take";
  std::string text = files.total.ratio ? time_verdict(files.total, names, calls)
                                       : fmt::format("{} and {} share {}.", names[0], names[1],
                                                     count_of(files.methods.size(), "method"));
  // A total can hide a method that got slower.
  const auto slower = std::ranges::find(files.methods, "slower", direction_of);
  if (slower != files.methods.end()) {
    text += fmt::format(" In {}, {} takes {} times as long.", names[1],
                        slower->after.overview.method, format_factor(slower->ratio.value_or(1)));
  }
  return text;
}

Table compared_methods(const FileComparison& files) {
  Table table{
      .title = "Methods",
      .header = {"method", "calls", "A", "B", "B / A", "interval", "basis", "B is", "findings"},
      .alignment = "lrrrrllll"};
  const bool is_known = files.workload.is_known();
  const bool is_all_timed = std::ranges::all_of(
      files.methods, [](const Comparison& method) { return method.interval.has_value(); });
  for (const Comparison& method : files.methods) {
    const auto [before, after] =
        method.call_ms ? compared_times(method) : std::array<std::string, 2>();
    table.rows.push_back({method.after.overview.method,
                          is_known ? std::to_string(files.calls_of(method)) : "", before, after,
                          method.ratio ? format_factor(*method.ratio) : "",
                          method.interval ? format_interval(*method.interval) : "",
                          is_all_timed || !method.ratio ? "" : std::string(name_of(method.basis)),
                          direction_of(method), changed_findings(method)});
  }
  if (!is_known) {
    table.caption = fmt::format("Each method counts once. To weigh them, give --calls {}=1,{}=20.",
                                table.rows[0][0], table.rows[1][0]);
  }
  return table;
}

std::vector<std::string> notes_on(const FileComparison& files) {
  std::vector<std::string> notes = files.notes;

  if (!files.no_total.empty())
    notes.push_back(fmt::format("No total is given: {}.", files.no_total));
  for (const auto& [label, names] :
       {std::pair("A", &files.only_before), std::pair("B", &files.only_after)}) {
    if (!names->empty())
      notes.push_back(fmt::format("Not compared, as only {} has {}: {}.", label,
                                  names->size() == 1 ? "it" : "them", join(*names, ", ")));
  }
  return notes;
}

}  // namespace modelwhy
