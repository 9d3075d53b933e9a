#include "base/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/text.h"

namespace modelwhy {
namespace {

// Case, the kind of separator and a flag's dashes do not tell words apart.
std::string folded(std::string_view word) {
  std::string result;
  for (const unsigned char c : word.substr(std::min(word.find_first_not_of('-'), word.size())))
    result += c == '_' ? '-' : static_cast<char>(std::tolower(c));
  return result;
}

// Insertions, deletions, replacements and swaps of neighbours.
size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<size_t> two_back;
  std::vector<size_t> last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::vector<size_t> row(b.size() + 1, i);
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_back[j - 2] + 1);
    }
    two_back = std::move(last);
    last = std::move(row);
  }
  return last.back();
}

}  // namespace

std::string nearest(std::string_view word, const std::vector<std::string>& choices) {
  constexpr size_t kLettersPerSlip = 3;
  const std::string typed = folded(word);
  std::string best;
  size_t fewest = SIZE_MAX;
  for (const std::string& choice : choices) {
    const std::string meant = folded(choice);
    const size_t edits = edits_between(typed, meant);
    const bool is_part = typed.size() >= kLettersPerSlip && meant.find(typed) != std::string::npos;
    if (edits >= fewest || (!is_part && edits > meant.size() / kLettersPerSlip)) continue;
    best = choice;
    fewest = edits;
  }
  return best;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& choices,
                       std::string_view otherwise) {
  if (const std::string meant = nearest(word, choices); !meant.empty())
    return "did you mean '" + meant + "'?";
  return otherwise.empty() ? "the choices are " + join(choices, ", ") : std::string(otherwise);
}

}  // namespace modelwhy
