#pragma once

#include <string>
#include <string_view>
#include <vector>

// Fits text and tables to a width in terminal cells.
namespace modelwhy {

// East Asian characters and emoji take two cells.
size_t display_width(std::string_view text);

// Ends in ".." if it had to be cut, which is never done inside a character or a number.
std::string shortened(std::string_view text, size_t width);

// Breaks at spaces. A word that is too long has a line to itself.
std::vector<std::string> wrapped(std::string_view text, size_t width);

constexpr size_t kColumnGap = 2;

struct Column {
  size_t width = 0;  // 0 leaves it out
  bool is_number = false;
  bool wraps = false;
};

// Numbers keep their width. Long text is narrowed first; then columns are dropped from the right,
// except for the first text, the first two numbers, and text at the end, which wraps.
void fit_columns(std::vector<Column>& columns, size_t width);

}  // namespace modelwhy
