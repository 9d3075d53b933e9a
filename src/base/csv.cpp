#include "base/csv.h"

#include <csv.hpp>

#include "base/error.h"

namespace modelwhy {

std::vector<CsvRow> read_csv(std::string_view text, char delimiter) {
  csv::CSVFormat format;
  format.delimiter(delimiter).quote(delimiter != '|').trim({' '}).no_header();
  format.variable_columns(csv::VariableColumnPolicy::KEEP);
  std::vector<CsvRow> rows;
  try {
    for (const csv::CSVRow& row : csv::parse_unsafe(text, format)) rows.emplace_back(row);
  } catch (const std::runtime_error& error) {
    fail("is not a table that can be read: {}", error.what());
  }
  return rows;
}

}  // namespace modelwhy
