#include "traces/coreml/formats.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "traces/evidence_file.h"

namespace modelwhy::coreml {

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string_view line = text.substr(0, end);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    lines.push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  return lines;
}

double checked_cost(double cost) {
  if (!is_amount(cost)) fail("{} cannot be a cost", cost);
  return cost;
}

double cost_in(std::string_view text) {
  const std::string digits(text);
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != 0) fail("'{}' is not a number such as 0.25", text.substr(0, 40));
  return checked_cost(number);
}

std::string choose_function(const std::vector<std::string>& names, const std::string& wanted) {
  if (names.empty()) fail("records no ops");
  // In a .pte the method has one name and its Core ML function another.
  if (names.size() == 1) return names[0];
  if (std::ranges::count(names, wanted.empty() ? "main" : wanted) > 0)
    return wanted.empty() ? "main" : wanted;
  if (!wanted.empty()) fail("has no function '{}'; it has {}", wanted, join(names, ", "));
  return names[0];
}

}  // namespace modelwhy::coreml
