#include "report/text/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/privacy.h"
#include "base/text.h"
#include "report/text/columns.h"

namespace modelwhy {
namespace {

using Row = std::vector<std::string>;

std::vector<Column> columns_of(const Row& header, const std::vector<Row>& rows,
                               std::string_view alignment, size_t widest) {
  std::vector<Column> columns;
  for (const char side : alignment) columns.push_back({.is_number = side == 'r'});
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      columns[i].width = std::clamp(display_width(row[i]), columns[i].width, widest);
  }
  for (size_t i = 0; i < header.size(); ++i) {
    if (columns[i].width > 0 || rows.empty())
      columns[i].width = std::max(columns[i].width, display_width(header[i]));
  }
  return columns;
}

// More than one if its last column wraps.
std::vector<std::string> lines_of(const Row& row, const std::vector<Column>& columns, bool cuts) {
  std::vector<std::string> lines(1);
  for (size_t i = 0; i < row.size(); ++i) {
    const size_t width = columns[i].width;
    if (width == 0) continue;
    if (columns[i].wraps && display_width(row[i]) > width) {
      const Row parts = wrapped(row[i], width);
      lines.resize(parts.size(), std::string(display_width(lines[0]), ' '));
      for (size_t k = 0; k < parts.size(); ++k) lines[k] += shortened(parts[k], width);
      break;
    }
    const std::string cell = cuts ? shortened(row[i], width) : row[i];
    lines[0] += columns[i].is_number ? fmt::format("{:>{}}", cell, width)
                                     : fmt::format("{:<{}}", cell, width);
    lines[0].append(kColumnGap, ' ');
  }
  lines[0].erase(lines[0].find_last_not_of(' ') + 1);
  return lines;
}

// Wraps what follows the last gap between columns, and keeps it under its own start.
Row hanging(const std::string& text, size_t width) {
  constexpr size_t kLeastRoom = 16;
  if (display_width(text) <= width) return {text};
  const size_t gap = text.rfind(std::string(kColumnGap, ' '));
  const std::string head = gap == std::string::npos ? "" : text.substr(0, gap + kColumnGap);
  const size_t margin = display_width(head);
  if (margin + kLeastRoom > width) return {text};
  Row lines = wrapped(text.substr(head.size()), width - margin);
  for (std::string& line : lines)
    line.insert(0, &line == lines.data() ? head : std::string(margin, ' '));
  return lines;
}

size_t room_after(size_t indent, size_t width) { return width - std::min(width, indent); }

}  // namespace

void Page::line(const std::string& text, Tone tone, size_t indent) {
  constexpr std::string_view kCodes[] = {"", "1", "2", "1;31", "1;33", "1;32"};
  // Code and commands are Good, and stay whole so that they can be pasted.
  if (terminal_.fits_tables && tone != Tone::Good) {
    const Row lines = hanging(reportable(text), room_after(indent, terminal_.width));
    if (lines.size() > 1) {
      for (const std::string& part : lines) line(part, tone, indent);
      return;
    }
  }
  if (std::exchange(is_blank_due_, false)) text_ += '\n';
  text_.append(indent, ' ');
  if (terminal_.colour && tone != Tone::Plain) {
    text_ += fmt::format("\x1b[{}m{}\x1b[0m\n", kCodes[static_cast<int>(tone)], reportable(text));
  } else {
    text_ += reportable(text) + '\n';
  }
}

void Page::paragraph(const std::string& text, Tone tone, size_t indent) {
  constexpr size_t kLongestLine = 100;
  const size_t width = room_after(indent, std::min(terminal_.width, kLongestLine));
  for (const std::string& part : wrapped(reportable(text), width)) line(part, tone, indent);
}

void Page::table(const std::vector<std::string>& header, std::vector<std::vector<std::string>> rows,
                 std::string_view alignment, size_t indent) {
  constexpr size_t kWidestPadded = 56;  // one long cell should not push a whole column aside
  for (Row& row : rows) {
    for (std::string& cell : row) cell = reportable(cell);
  }
  const bool fits = terminal_.fits_tables;
  const std::vector<Column> whole =
      columns_of(header, rows, alignment, fits ? SIZE_MAX : kWidestPadded);
  std::vector<Column> columns = whole;
  if (fits) fit_columns(columns, room_after(indent, terminal_.width));
  if (!header.empty()) rows.insert(rows.begin(), header);
  for (const Row& row : rows) {
    for (const std::string& text : lines_of(row, columns, fits))
      line(text, !header.empty() && &row == rows.data() ? Tone::Faint : Tone::Plain, indent);
  }
  Row dropped;
  for (size_t i = 0; i < header.size(); ++i) {
    if (whole[i].width > 0 && columns[i].width == 0) dropped.push_back(header[i]);
  }
  if (!dropped.empty())
    paragraph(fmt::format("(No room for {}; a pipe gets every column.)", join(dropped, ", ")),
              Tone::Faint, indent);
}

}  // namespace modelwhy
