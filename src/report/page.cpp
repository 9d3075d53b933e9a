#include "report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace modelwhy {

void Page::line(const std::string& text, Style style, size_t indent) {
  constexpr std::string_view kCodes[] = {"", "1", "2", "1;31", "1;33", "1;32"};
  if (std::exchange(is_blank_due_, false)) text_ += '\n';
  text_.append(indent, ' ');
  if (terminal_.colour && style != Style::Plain) {
    text_ += fmt::format("\x1b[{}m{}\x1b[0m\n", kCodes[static_cast<int>(style)], printable(text));
  } else {
    text_ += printable(text) + '\n';
  }
}

void Page::paragraph(const std::string& text, Style style, size_t indent) {
  constexpr size_t kLongestLine = 100;
  const size_t width = std::min(terminal_.width, kLongestLine);
  std::string current;
  for (const std::string& word : split(text, ' ')) {
    if (!current.empty() && indent + current.size() + 1 + word.size() > width) {
      line(current, style, indent);
      current.clear();
    }
    current += current.empty() ? word : ' ' + word;
  }
  line(current, style, indent);
}

void Page::table(const std::vector<std::string>& header, std::vector<std::vector<std::string>> rows,
                 std::string_view alignment, size_t indent) {
  constexpr size_t kWidestPadded = 56;  // one long cell should not push a whole column aside
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::clamp(row[i].size(), widths[i], kWidestPadded);
  }
  for (size_t i = 0; i < header.size(); ++i) {
    if (widths[i] > 0 || rows.empty()) widths[i] = std::max(widths[i], header[i].size());
  }
  if (!header.empty()) rows.insert(rows.begin(), header);
  for (const auto& row : rows) {
    std::string text;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      text += alignment[i] == 'r' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                  : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    line(text, !header.empty() && &row == rows.data() ? Style::Faint : Style::Plain, indent);
  }
}

std::string shell_quoted(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+=:,@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace modelwhy
