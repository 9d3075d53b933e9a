#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/check_report.h"
#include "report/columns.h"
#include "report/digest_parts.h"
#include "report/lineup_report.h"
#include "report/text.h"

namespace modelwhy {
namespace {

// In a terminal that is too narrow, the columns go on in a further table, after the names again.
void write_in_bands(Page& page, const Digest::Table& table, const Terminal& terminal) {
  std::vector<size_t> widths;
  for (const std::string& title : table.header) widths.push_back(display_width(title));
  for (const std::vector<std::string>& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], display_width(printable(row[i])));
  }
  const auto width_up_to = [&](size_t first, size_t end) {
    size_t width = widths[0];
    for (size_t i = first; i < end; ++i) width += kColumnGap + widths[i];
    return width;
  };
  const size_t count = widths.size();
  const size_t words = std::min(table.alignment.rfind('r'), count - 1) + 1;  // follow the figures
  const size_t room = terminal.fits_tables ? terminal.width : SIZE_MAX;
  for (size_t first = 1, end = 0; first < count; first = end) {
    end = width_up_to(first, count) <= room || first >= words ? count : words;
    while (end > first + 1 && width_up_to(first, end) > room) --end;
    const auto band_of = [&](auto cells) {
      cells.erase(cells.begin() + static_cast<ptrdiff_t>(end), cells.end());
      cells.erase(cells.begin() + 1, cells.begin() + static_cast<ptrdiff_t>(first));
      return cells;
    };
    std::vector<std::vector<std::string>> rows;
    std::ranges::transform(table.rows, std::back_inserter(rows), band_of);
    page.blank();
    page.table(band_of(table.header), rows, band_of(table.alignment));
  }
}

// "a.pte was read with a.ptd, a.etdump."
std::vector<std::string> companion_lines(const Lineup& lineup) {
  std::vector<std::string> lines;
  for (const LineupRow& row : lineup.rows) {
    std::vector<std::string> files = row.options.data_paths;
    files.insert(files.end(), row.options.more_paths.begin(), row.options.more_paths.end());
    for (std::string& file : files) file = file_name_of(file);
    if (!files.empty() && row.explanation)
      lines.push_back(fmt::format("{} was read with {}.", row.name, join(files, ", ")));
  }
  return lines;
}

}  // namespace

void write_lineup(Page& page, const Lineup& lineup, const Terminal& terminal) {
  page.paragraph(lineup_summary(lineup), Page::Style::Strong);
  write_in_bands(page, lineup_table(lineup), terminal);
  page.blank();
  for (const std::string& note : lineup_notes(lineup)) page.paragraph(note, Page::Style::Warning);
  page.blank();
  for (const std::string& line : companion_lines(lineup)) page.paragraph(line, Page::Style::Faint);
  for (const std::string& line : lineup_legend(lineup)) page.paragraph(line, Page::Style::Faint);
  for (const LineupRow& row : lineup.rows) {
    page.blank();
    if (row.check && (!row.check->passed || lineup.rows.size() == 1)) {
      write_check(page, *row.check);
    } else if (!lineup.is_check && row.explanation && lineup.rows.size() == 1) {
      write_explanation(page, *row.explanation, row.options);
    }
  }
}

Digest digest_of(const Lineup& lineup) {
  // An op takes some 200 bytes of the page, and a model 4,000 characters of a comment's 65,000.
  constexpr size_t kMostOps = 50'000;
  constexpr size_t kMostParts = 12;
  Digest digest{.title = count_of(lineup.rows.size(), "model"),
                .verdict = lineup_summary(lineup),
                .notes = lineup_notes(lineup),
                .context = companion_lines(lineup),
                .tables = {lineup_table(lineup)}};
  digest.csv = lineup_csv(lineup);
  size_t ops = 0;
  size_t left_out = 0;
  for (const LineupRow& row : lineup.rows) {
    if (!row.explanation) continue;
    size_t own = 0;
    for (const Explanation& method : row.explanation->methods) own += method.ops.rows.size();
    if (!digest.parts.empty() && (ops + own > kMostOps || digest.parts.size() == kMostParts)) {
      ++left_out;
      continue;
    }
    ops += own;
    Digest& part = digest.parts.emplace_back(digest_of(*row.explanation));
    part.title = row.name;
    part.options = &row.options;
  }
  if (left_out > 0)
    digest.context.push_back(
        fmt::format("To keep this file small, it leaves out the own reports of {}.",
                    count_of(left_out, "model")));
  return digest;
}

}  // namespace modelwhy
