#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

using CsvRow = std::vector<std::string>;

// The cells of each row, without the spaces around them. A blank line gives an empty row. Between
// bars, as in Markdown, a quote is an ordinary character.
std::vector<CsvRow> read_csv(std::string_view text, char delimiter);

}  // namespace modelwhy
