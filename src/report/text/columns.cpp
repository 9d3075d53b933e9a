#include "report/text/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace modelwhy {
namespace {

constexpr size_t kRoomyText = 26;  // holds nearly every op's type, or a few words
constexpr size_t kNarrowestText = 10;

size_t width_of(const std::vector<Column>& columns) {
  size_t total = 0;
  for (const Column& column : columns) {
    if (column.width > 0) total += column.width + (total > 0 ? kColumnGap : 0);
  }
  return total;
}

// Takes from the widest text until all fits, or none is wider than `least`.
bool narrow(std::vector<Column>& columns, size_t width, size_t least, bool only_wrapping = false) {
  const auto spare = [&](const Column& column) {
    return column.is_number || (only_wrapping && !column.wraps) ? 0 : column.width;
  };
  for (Column& column : columns) {
    if (spare(column) > 0) column.width = std::min(column.width, std::max(width, least));
  }
  while (width_of(columns) > width) {
    Column& widest = *std::ranges::max_element(columns, {}, spare);
    if (spare(widest) <= least) return false;
    --widest.width;
  }
  return true;
}

// Rightmost first.
std::vector<size_t> expendable(const std::vector<Column>& columns) {
  std::vector<size_t> positions;
  size_t numbers = 0;
  size_t texts = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].width == 0 || columns[i].wraps) continue;
    if (columns[i].is_number ? ++numbers > 2 : ++texts > 1) positions.insert(positions.begin(), i);
  }
  return positions;
}

}  // namespace

size_t display_width(std::string_view text) {
  // fmt pads by display width, so the padding tells it.
  const size_t field = 2 * text.size();
  return field - (fmt::formatted_size("{:<{}}", text, field) - text.size());
}

std::string shortened(std::string_view text, size_t width) {
  constexpr std::string_view kMark = "..";
  if (display_width(text) <= width) return std::string(text);
  const auto is_numeral = [&](size_t at) {
    return std::isdigit(static_cast<uint8_t>(text[at])) != 0 || text[at] == '.';
  };
  size_t end = 0;
  for (size_t next = 1; next < text.size(); ++next) {
    const bool is_in_character = (static_cast<uint8_t>(text[next]) & 0xC0) == 0x80;
    if (is_in_character || (is_numeral(next - 1) && is_numeral(next))) continue;
    if (display_width(text.substr(0, next)) + kMark.size() > width) break;
    // "12.." would read as a number that was cut.
    if (!is_numeral(next - 1)) end = next;
  }
  return fmt::format("{}{}", text.substr(0, end), kMark);
}

std::vector<std::string> wrapped(std::string_view text, size_t width) {
  std::vector<std::string> lines(1);
  for (const std::string& word : split(text, ' ')) {
    if (!lines.back().empty() && display_width(lines.back()) + 1 + display_width(word) > width)
      lines.emplace_back();
    lines.back() += lines.back().empty() ? word : ' ' + word;
  }
  return lines;
}

void fit_columns(std::vector<Column>& columns, size_t width) {
  const auto last = std::find_if(columns.rbegin(), columns.rend(),
                                 [](const Column& column) { return column.width > 0; });
  if (last == columns.rend()) return;
  last->wraps = !last->is_number;
  for (const size_t position : expendable(columns)) {
    if (std::vector<Column> trial = columns; narrow(trial, width, kRoomyText)) break;
    columns[position].width = 0;
  }
  // Wrapping loses nothing, so it goes further before other text is cut short.
  if (narrow(columns, width, kRoomyText) || narrow(columns, width, kNarrowestText, true)) return;
  narrow(columns, width, kNarrowestText);
}

}  // namespace modelwhy
