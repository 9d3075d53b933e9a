#include "traces/sheet_numbers.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "traces/evidence_file.h"

namespace modelwhy {
namespace {

struct SheetNumber {
  double value = 0;
  double last_digit = 1;
};

bool is_all_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

// "1,234,567" with ',' between its thousands.
bool is_in_thousands(std::string_view whole, char between) {
  const std::vector<std::string> groups = split(whole, between);
  const auto is_three = [](const std::string& group) { return group.size() == 3; };
  return groups.size() > 1 && !groups[0].empty() && groups[0].size() <= 3 && groups[0][0] != '0' &&
         !whole.ends_with(between) && std::ranges::all_of(groups, is_all_digits) &&
         std::all_of(groups.begin() + 1, groups.end(), is_three);
}

std::optional<SheetNumber> sheet_number(std::string_view cell, char mark) {
  // Some countries put a space, a no-break space or an apostrophe between thousands.
  std::string text(cell);
  for (const std::string_view gap : {" ", "\u00A0", "\u202F", "'", "\u2019"}) {
    for (size_t at = 0; (at = text.find(gap, at)) != std::string::npos;) text.erase(at, gap.size());
  }
  const double unit = text.ends_with('%') ? 0.01 : 1;
  if (unit < 1) text.pop_back();
  const size_t exponent_at = std::min(text.find_first_of("eE"), text.size());
  const size_t mark_at = std::min(text.find(mark), exponent_at);
  std::string whole = text.substr(0, mark_at);
  const std::string fraction =
      mark_at < exponent_at ? text.substr(mark_at + 1, exponent_at - mark_at - 1) : "";
  // Dots with no comma after them may be decimal points that the spreadsheet misread.
  const char between = mark == '.' ? ',' : '.';
  if (is_in_thousands(whole, between) && (mark == '.' || !fraction.empty()))
    std::erase(whole, between);
  const std::string digits = whole + fraction;
  if (digits.empty() || !is_all_digits(digits)) return std::nullopt;
  const std::string plain = whole + "." + fraction + text.substr(exponent_at);
  char* end = nullptr;
  const double value = std::strtod(plain.c_str(), &end) * unit;
  if (*end != 0 || !is_amount(value)) return std::nullopt;
  const double exponent =
      exponent_at < text.size() ? std::strtod(&text[exponent_at + 1], nullptr) : 0;
  return SheetNumber{value, unit * std::pow(10, exponent - static_cast<double>(fraction.size()))};
}

}  // namespace

SheetNumbers::SheetNumbers(const std::vector<std::string_view>& cells) {
  std::string_view with_point;
  std::string_view with_comma;
  std::string_view with_either;
  for (const std::string_view cell : cells) {
    const std::optional<SheetNumber> by_point = sheet_number(cell, '.');
    const std::optional<SheetNumber> by_comma = sheet_number(cell, ',');
    if (by_point && !by_comma && with_point.empty()) with_point = cell;
    if (by_comma && !by_point && with_comma.empty()) with_comma = cell;
    if (by_point && by_comma && by_point->value != by_comma->value) with_either = cell;
    if (!by_point && is_in_thousands(cell, '.'))
      fail(
          "holds '{:.40}': a spreadsheet took a decimal point for thousands; give the original "
          "file",
          cell);
  }
  if (!with_point.empty() && !with_comma.empty())
    fail("mixes decimal points ('{:.40}') and commas ('{:.40}'); give the original file",
         with_point, with_comma);
  if (with_point.empty() && with_comma.empty() && !with_either.empty())
    fail("holds '{:.40}', where the comma may be decimal or mark thousands; save it with points",
         with_either);
  mark_ = with_comma.empty() ? '.' : ',';
  for (const std::string_view cell : cells) {
    if (const std::optional<SheetNumber> number = sheet_number(cell, mark_))
      finest_digit_ = std::min(finest_digit_.value_or(number->last_digit), number->last_digit);
  }
}

std::optional<double> SheetNumbers::read(std::string_view cell) const {
  const std::optional<SheetNumber> number = sheet_number(cell, mark_);
  return number ? std::optional(number->value) : std::nullopt;
}

std::optional<std::string> SheetNumbers::rounding_warning(double ms_per_unit) const {
  constexpr double kHalfMicrosecond = 5e-4;
  if (!finest_digit_ || *finest_digit_ * ms_per_unit < kHalfMicrosecond) return std::nullopt;
  return fmt::format("its times are rounded to {:g} ms, so those of small ops are rough",
                     *finest_digit_ * ms_per_unit);
}

}  // namespace modelwhy
