#include "base/csv.h"

#include <csv.hpp>

#include "base/error.h"

namespace modelwhy {
namespace {

template <typename Action>
auto reading_csv(Action action) {
  try {
    return action();
  } catch (const std::runtime_error& error) {
    fail("is not a table that can be read: {}", error.what());
  }
}

}  // namespace

std::vector<CsvRow> read_csv(std::string_view text, char delimiter) {
  csv::CSVFormat format;
  format.delimiter(delimiter).quote(delimiter != '|').trim({' '}).no_header();
  format.variable_columns(csv::VariableColumnPolicy::KEEP);
  std::vector<CsvRow> rows;
  reading_csv([&] {
    for (const csv::CSVRow& row : csv::parse_unsafe(text, format)) rows.emplace_back(row);
  });
  // The library leaves the spaces inside quotes.
  for (CsvRow& row : rows) {
    for (std::string& cell : row) {
      cell.erase(cell.find_last_not_of(' ') + 1);
      cell.erase(0, cell.find_first_not_of(' '));
    }
  }
  return rows;
}

char delimiter_of(std::string_view text) {
  csv::CSVFormat format;
  format.delimiter({',', ';', '\t', '|'});
  return reading_csv([&] {
    return csv::parse(text.substr(0, text.find_first_of("\r\n")), format).get_format().get_delim();
  });
}

void drop_empty_end(CsvRow& row, size_t least) {
  while (row.size() > least && row.back().empty()) row.pop_back();
}

}  // namespace modelwhy
