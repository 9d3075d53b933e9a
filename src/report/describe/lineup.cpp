#include "report/describe/lineup.h"

#include <fmt/format.h>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/subject.h"
#include "report/json/json.h"

namespace modelwhy {
namespace {

// "a.pte was read with a.ptd, a.etdump."
std::string companions_of(const LineupRow& row) {
  Lines files = row.options.data_paths;
  files.insert(files.end(), row.options.more_paths.begin(), row.options.more_paths.end());
  if (files.empty() || !row.explanation) return "";
  for (std::string& file : files) file = file_name_of(file);
  return fmt::format("{} was read with {}.", row.name, join(files, ", "));
}

// A terminal gets the own report of a model that is alone or over budget.
void add_own_reports(Description& description, const Lineup& lineup) {
  // An op takes some 200 bytes of the page, and a model 4,000 characters of a comment's 65,000.
  constexpr size_t kMostOps = 50'000;
  constexpr size_t kMostParts = 12;
  size_t ops = 0;
  size_t in_files = 0;
  size_t left_out = 0;
  for (const LineupRow& row : lineup.rows) {
    if (!row.explanation) continue;
    size_t own = 0;
    for (const Explanation& method : row.explanation->methods) own += method.ops.rows.size();
    const bool fits = in_files == 0 || (ops + own <= kMostOps && in_files < kMostParts);
    const bool is_in_text =
        row.error.empty() && (lineup.rows.size() == 1 || (row.check && !row.check->passed));
    ++(fits ? in_files : left_out);
    ops += fits ? own : 0;
    if (!fits && !is_in_text) continue;
    Description& part = description.parts.emplace_back(
        row.check ? describe(*row.check, row.options) : describe(*row.explanation, row.options));
    part.title = row.name;
    part.options = &row.options;
    part.forms = fits ? (is_in_text ? kEverywhere : kInFiles) : kInText;
  }
  if (left_out > 0)
    description.body.add(
        Paragraph{fmt::format("To keep this file small, it leaves out the own reports of {}.",
                              count_of(left_out, "model")),
                  Tone::Faint},
        kInFiles);
}

}  // namespace

Description describe(const Lineup& lineup) {
  Description description{.title = count_of(lineup.rows.size(), "model"),
                          .csv = lineup_csv(lineup)};
  description.verdict.text = lineup_summary(lineup);
  Blocks& body = description.body;
  body.add(lineup_table(lineup));
  for (const std::string& note : lineup_notes(lineup)) body.say(note, Tone::Warning);
  Lines legend;
  for (const LineupRow& row : lineup.rows) legend.push_back(companions_of(row));
  std::erase(legend, "");
  std::ranges::move(lineup_legend(lineup), std::back_inserter(legend));
  for (const std::string& line : legend)
    body.add(Paragraph{line, Tone::Faint, &line == legend.data()});
  add_own_reports(description, lineup);
  return description;
}

}  // namespace modelwhy
