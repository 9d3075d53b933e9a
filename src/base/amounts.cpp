#include "base/amounts.h"

#include <algorithm>
#include <map>
#include <regex>
#include <string>

#include "base/text.h"

namespace modelwhy {
namespace {

std::optional<double> amount_from(std::string_view written,
                                  const std::map<std::string, double>& lower_case_units) {
  constexpr size_t kLongest = 40;
  const std::string text = lower_case(written);
  std::smatch parts;
  if (text.size() > kLongest ||
      !std::regex_match(text, parts, std::regex(R"( *(\d+(\.\d+)?) *([a-z%]+) *)")) ||
      !lower_case_units.contains(parts[3]))
    return std::nullopt;
  return std::stod(parts[1]) * lower_case_units.at(parts[3]);
}

}  // namespace

std::optional<double> number_from(std::string_view text) {
  const std::string whole(text);
  if (!std::regex_match(whole.substr(0, 40),
                        std::regex(R"( *(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})? *)")))
    return std::nullopt;
  return std::stod(whole.substr(0, 40));
}

std::optional<double> share_from(std::string_view text) { return amount_from(text, {{"%", 0.01}}); }

std::optional<double> bytes_from(std::string_view text) {
  return amount_from(text, {{"b", 1},
                            {"kb", 1e3},
                            {"mb", 1e6},
                            {"gb", 1e9},
                            {"kib", 1 << 10},
                            {"mib", 1 << 20},
                            {"gib", 1 << 30}});
}

}  // namespace modelwhy
