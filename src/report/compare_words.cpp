#include "report/compare_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/outputs_words.h"
#include "report/ratio_words.h"

namespace modelwhy {
namespace {

std::string judgement_of(const TimeChange& change) {
  if (!change.significant) return "Cannot tell";
  if (!*change.significant) return "The difference is noise";
  const double ratio = change.ratio.value_or(1);
  return ratio < 1 ? fmt::format("B is {} times as fast", format_factor(1 / ratio)) : "B is slower";
}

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
  if (const Finding* lost = largest_cause(method.lost)) parts.push_back("cures " + lost->id);
  return join(parts, "; ");
}

std::string total_verdict(const FileComparison& files) {
  const TimeChange& total = files.total;
  const std::string calls = !files.workload.is_known() ? "one call of each method takes"
                            : files.workload.source == Workload::Source::Given
                                ? "your calls take"
                                : "the recorded calls take";
  const std::string factor = format_factor(total.ratio.value_or(1));
  if (!total.interval)
    return fmt::format("In B, {} {} times as long as in A ({}).", calls, factor,
                       name_of(total.basis));
  const auto [before, after] = compared_times(total);
  return fmt::format("{}: {} {} times as long in B ({}) as in A ({}), between {}.",
                     judgement_of(total), calls, factor, after, before,
                     format_interval(*total.interval, "and"));
}

}  // namespace

std::array<std::string, 2> compared_times(const TimeChange& change) {
  return times_that_agree(change.call_ms.value_or(std::array<double, 2>()), [&](double ratio) {
    const bool says_as_fast = change.significant == true && change.ratio < 1;
    return format_factor(ratio) + (says_as_fast ? format_factor(1 / ratio) : "");
  });
}

std::string call_verdict(const TimeChange& change) {
  const std::string factor = format_factor(change.ratio.value_or(1));
  if (!change.interval)
    return fmt::format("A call of B takes {} times as long as one of A ({}).", factor,
                       name_of(change.basis));
  const auto [before, after] = compared_times(change);
  return fmt::format("{}: a call of B ({}) takes {} times as long as one of A ({}), between {}.",
                     judgement_of(change), after, factor, before,
                     format_interval(*change.interval, "and"));
}

std::string files_verdict(const FileComparison& files) {
  std::string text = files.total.ratio ? total_verdict(files)
                                       : fmt::format("The two share {}.",
                                                     count_of(files.methods.size(), "method"));
  // A total can hide a method that got slower.
  const auto slower = std::ranges::find(files.methods, "slower", direction_of);
  if (slower != files.methods.end()) {
    text += fmt::format(" In B, {} takes {} times as long.", slower->after.overview.method,
                        format_factor(slower->ratio.value_or(1)));
  }
  return text;
}

Digest::Table compared_methods(const FileComparison& files) {
  Digest::Table table{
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
  if (files.outputs) notes.insert(notes.begin(), outputs_paragraph(*files.outputs));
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
