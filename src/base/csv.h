#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

using CsvRow = std::vector<std::string>;

// The cells of each row, without the spaces around them. A blank line gives an empty row. Between
// bars, as in Markdown, a quote is an ordinary character.
std::vector<CsvRow> read_csv(std::string_view text, char delimiter);

// A comma, semicolon, tab or bar, judged by the first line.
char delimiter_of(std::string_view text);

// A spreadsheet makes all rows as wide as the widest. Leaves at least `least` cells.
void drop_empty_end(CsvRow& row, size_t least = 0);

}  // namespace modelwhy
