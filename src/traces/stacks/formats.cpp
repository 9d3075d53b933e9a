#include "traces/stacks/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/privacy.h"
#include "base/text.h"
#include "traces/evidence_file.h"

namespace modelwhy::stacks {

void require_shallow_stack(size_t frames) {
  if (frames > kDeepestStack) fail("has a stack of more than {} frames", kDeepestStack);
}

std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

std::optional<double> amount_in(std::string_view text) {
  constexpr size_t kMostDigits = 30;
  if (text.empty() || text.size() > kMostDigits ||
      text.find_first_not_of("0123456789.") != std::string_view::npos)
    return std::nullopt;
  const std::string digits(text);
  char* end = nullptr;
  const double amount = std::strtod(digits.c_str(), &end);
  return *end == '\0' && is_amount(amount) ? std::optional(amount) : std::nullopt;
}

void Skipped::add(size_t line_number, std::string_view line) {
  constexpr size_t kMostQuoted = 40;
  if (count_++ > 0) return;
  const std::string plain = with_short_paths(trimmed(line));
  first_ = fmt::format("line {}: '{}{}'", line_number, plain.substr(0, kMostQuoted),
                       plain.size() > kMostQuoted ? "..." : "");
}

void Skipped::report(Stacks& stacks, std::string_view noun, std::string_view why) const {
  if (count_ == 0) return;
  stacks.warnings.push_back(fmt::format("skipped {} {} ({}{})", count_of(count_, noun), why,
                                        count_ > 1 ? "first at " : "", first_));
}

}  // namespace modelwhy::stacks
