#include "budget/write.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"

namespace modelwhy::budget {
namespace {

constexpr double kSizeRoom = 1.05;
constexpr double kShareRoomPoints = 2;
constexpr double kPredictedRoom = 1.1;
constexpr double kMeasuredRoom = 1.25;  // two recordings of one model differ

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

std::string lines_of(const std::vector<Limit>& limits) {
  std::string text;
  for (const Limit& limit : limits)
    text += fmt::format("{} = {}\n", limit.doc.key, literal_of(limit));
  return text;
}

std::string toml_key(const std::string& name) {
  const bool is_bare = !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  });
  return is_bare ? name : toml_quoted(name);
}

}  // namespace

Limit limit_around(const MetricDoc& doc, double value) {
  if (doc.unit == Unit::Bytes) return {doc, rounded_up(value * kSizeRoom)};
  if (doc.unit == Unit::Count) return {doc, value};
  return {doc, std::max(std::round(value * 100) - kShareRoomPoints, 0.0) / 100};
}

Costs caps_around(Costs costs) {
  constexpr double kNsPerMs = 1e6;
  for (auto& [cost, value] : costs) {
    if (cost != Cost::PredictedMs && cost != Cost::MeasuredMs) continue;
    const double room = cost == Cost::PredictedMs ? kPredictedRoom : kMeasuredRoom;
    value = rounded_up(value * room * kNsPerMs) / kNsPerMs;
  }
  return costs;
}

std::string cost_text(Cost cost, double value) {
  if (cost != Cost::Severity) return fmt::format("{:.6g}", value);
  return toml_quoted(
      std::string(name_of(static_cast<Severity>(std::lround(gravity_of(Severity::High) - value)))));
}

std::string first_budget_text(const Budget& budget) {
  std::string text = fmt::format("# A budget for `modelwhy check`.\nschema = {}\n\n", kSchema);
  if (!budget.methods.empty())
    text += "# For the file, and for each method that has no such limit of its own below.\n";
  text += "[limits]\n" + lines_of(budget.limits);
  for (const auto& [name, method] : budget.methods)
    text += fmt::format("\n[methods.{}]\n{}", toml_key(name), lines_of(method.limits));
  if (budget.workload.is_known()) text += "\n[calls]\n";
  for (const auto& [name, calls] : budget.workload.calls)
    text += fmt::format("{} = {}\n", toml_key(name), calls);
  if (!budget.shapes.empty()) text += "\n[shapes]\n";
  for (const auto& [name, shape] : budget.shapes)
    text += fmt::format("{} = [{}]\n", toml_key(name), fmt::join(shape, ", "));
  text += R"(
[findings]
fail_on = "medium"  # and high

# To fail on a slowdown, name a model to compare with, relative to this file.
# [baseline]
# model = "released/model.pte"
# max_slowdown = "10%"
)";
  for (const Acceptance& acceptance : budget.accepted)
    text = with_acceptance(std::move(text), acceptance);
  return text;
}

std::string with_acceptance(std::string text, const Acceptance& acceptance) {
  const std::string_view end = text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  if (!text.ends_with('\n')) text += end;
  text += fmt::format("{0}[[accept]]{0}id = {1}{0}", end, toml_quoted(acceptance.id));
  if (!acceptance.method.empty())
    text += fmt::format("method = {}{}", toml_quoted(acceptance.method), end);
  text += fmt::format("reason = {}{}", toml_quoted(acceptance.reason), end);
  for (const auto& [cost, key] : kCosts) {
    if (acceptance.caps.contains(cost))
      text += fmt::format("{} = {}{}", key, cost_text(cost, acceptance.caps.at(cost)), end);
  }
  return text;
}

}  // namespace modelwhy::budget
