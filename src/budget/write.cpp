#include "budget/write.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace modelwhy::budget {
namespace {

constexpr double kSizeRoom = 1.05;
constexpr double kShareRoomPoints = 2;

// To two digits, which is what format_bytes() writes exactly.
double rounded_up(double bytes) {
  const double step = std::pow(10, std::max(std::floor(std::log10(std::max(bytes, 1.0))) - 1, 0.0));
  return std::ceil(bytes / step) * step;
}

std::string literal_of(const Limit& limit) {
  if (limit.doc.unit == Unit::Count) return fmt::format("{:.0f}", limit.bound);
  return toml_quoted(limit.doc.unit == Unit::Bytes ? format_bytes(limit.bound)
                                                   : format_share(limit.bound));
}

}  // namespace

Limit limit_around(const MetricDoc& doc, double value) {
  if (doc.unit == Unit::Bytes) return {doc, rounded_up(value * kSizeRoom)};
  if (doc.unit == Unit::Count) return {doc, value};
  return {doc, std::max(std::round(value * 100) - kShareRoomPoints, 0.0) / 100};
}

std::string first_budget_text(const std::vector<Limit>& limits,
                              const std::vector<Acceptance>& accepted) {
  std::string text = "# A budget for `modelwhy check`.\nschema = 1\n\n[limits]\n";
  for (const Limit& limit : limits)
    text += fmt::format("{} = {}\n", limit.doc.key, literal_of(limit));
  text += R"(
[findings]
fail_on = "medium"  # and high

# To fail on a slowdown, name a model to compare with, relative to this file.
# [baseline]
# model = "released/model.pte"
# max_slowdown = "10%"
)";
  for (const Acceptance& acceptance : accepted) text = with_acceptance(std::move(text), acceptance);
  return text;
}

std::string with_acceptance(std::string text, const Acceptance& acceptance) {
  const std::string_view end = text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  if (!text.ends_with('\n')) text += end;
  return text + fmt::format("{0}[[accept]]{0}id = {1}{0}reason = {2}{0}", end,
                            toml_quoted(acceptance.id), toml_quoted(acceptance.reason));
}

}  // namespace modelwhy::budget
