#include "report/description.h"

#include <algorithm>

namespace modelwhy {

void Blocks::say(std::string text, Tone tone) {
  if (!text.empty()) add(Paragraph{std::move(text), tone});
}

void Blocks::say_apart(std::string text, Tone tone) {
  if (!text.empty()) add(Paragraph{std::move(text), tone, true});
}

Table without_empty_columns(Table table) {
  for (Lines& row : table.rows) row.resize(table.alignment.size());
  for (auto column = std::ssize(table.alignment); column-- > 0;) {
    if (!std::ranges::all_of(table.rows, [&](const Lines& row) { return row[column].empty(); }))
      continue;
    if (!table.header.empty()) table.header.erase(table.header.begin() + column);
    table.alignment.erase(column, 1);
    for (Lines& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

}  // namespace modelwhy
