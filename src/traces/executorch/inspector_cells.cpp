#include "traces/executorch/inspector_cells.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "traces/evidence_file.h"

namespace modelwhy::executorch {
namespace {

std::string with_each_replaced(std::string_view text, std::string_view old, char plain) {
  std::string result;
  for (size_t at = 0; at < text.size(); at += old.size()) {
    const size_t found = std::min(text.find(old, at), text.size());
    result.append(text.substr(at, found - at)).append(found < text.size() ? 1 : 0, plain);
    at = found;
  }
  return result;
}

// Without its quotes, "Convolution (NHWC, F32)" or "[0.1, 0.2]" falls into several cells. False if
// a bracket stays open.
bool join_within_brackets(CsvRow& row) {
  CsvRow joined;
  int64_t depth = 0;
  for (const std::string& cell : row) {
    (depth > 0 ? joined.back() += ", " : joined.emplace_back()) += cell;
    for (const char c : cell) {
      depth += c == '(' || c == '[' || c == '{' ? 1 : 0;
      depth -= depth > 0 && (c == ')' || c == ']' || c == '}') ? 1 : 0;
    }
  }
  row = std::move(joined);
  return depth == 0;
}

// A spreadsheet may have sorted the rows, but the Inspector numbers them.
void restore_order(std::vector<CsvRow>& rows) {
  const auto block = std::ranges::find(rows[0], "event_block_name");
  if (block == rows[0].begin() || block == rows[0].end()) return;
  const auto column = static_cast<size_t>(block - rows[0].begin() - 1);
  std::map<uint64_t, size_t> places;
  std::vector<size_t> others;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string_view cell = column < rows[i].size() ? rows[i][column] : std::string_view();
    const char* end = std::to_address(cell.end());
    uint64_t number = 0;
    if (i == 0 || cell.empty() ||
        std::from_chars(std::to_address(cell.begin()), end, number).ptr != end) {
      others.push_back(i);
    } else if (!places.emplace(number, i).second) {
      return;  // several tables, one after the other
    }
  }
  if (std::ranges::is_sorted(places, {}, [](const auto& entry) { return entry.second; })) return;
  std::vector<CsvRow> sorted;
  sorted.reserve(rows.size());
  for (const size_t place : others) sorted.push_back(std::move(rows[place]));
  for (const auto& [number, place] : places) sorted.push_back(std::move(rows[place]));
  rows = std::move(sorted);
}

}  // namespace

std::string_view inspector_table_in(std::string_view text) {
  const std::string_view start = text.substr(0, kEvidenceStart);
  for (size_t at = start.find(kEventNameColumn); at != std::string_view::npos;) {
    const size_t first = start.find_last_of("\r\n", at) + 1;
    const size_t last = start.find_first_of("\r\n", at);
    for (const char* column : {"p50", "avg", "raw"}) {
      if (start.substr(first, last - first).find(column) != std::string_view::npos)
        return text.substr(first);
    }
    at = start.find(kEventNameColumn, last);
  }
  return {};
}

std::vector<CsvRow> inspector_cells_in(std::string_view table) {
  // A table that was copied from a web page has no-break spaces.
  const std::string text = with_each_replaced(with_each_replaced(table, "│", '|'), "\u00A0", ' ');
  const char delimiter = delimiter_of(text);
  std::vector<CsvRow> rows = read_csv(text, delimiter);
  if (std::ranges::count(rows.at(0), kEventNameColumn) == 0)
    fail(
        "its columns are not set apart by tabs, commas or semicolons; save it with "
        "Inspector.save_data_to_tsv");
  const size_t padded_width = rows[0].size();
  drop_empty_end(rows[0]);
  const size_t width = rows[0].size();
  for (size_t i = 1; i < rows.size(); ++i) {
    CsvRow& row = rows[i];
    const bool is_as_wide = row.size() == padded_width;
    drop_empty_end(row, width);
    // The column of the rows' numbers has no name, and may be the last.
    const bool ends_in_number = is_as_wide && padded_width == width + 1 && !rows[0][0].empty();
    const auto fits = [&] { return row.size() <= width + (ends_in_number ? 1 : 0); };
    const bool may_be_split = delimiter == ',' && !is_as_wide && i + 1 < rows.size();
    // A bar within a cell comes after the times.
    if (delimiter == '|' || (fits() && !may_be_split)) continue;
    const bool is_closed = join_within_brackets(row);
    drop_empty_end(row, width);
    if (!fits() || !is_closed)
      fail(
          "row {} does not fit its {} columns: cells have lost their quotes; save it with "
          "Inspector.save_data_to_tsv",
          i, width);
  }
  restore_order(rows);
  return rows;
}

}  // namespace modelwhy::executorch
