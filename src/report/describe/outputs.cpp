#include "report/describe/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace modelwhy {
namespace {

// Two digits, and never an exponent.
std::string error_as_percent(double error) {
  constexpr double kLeastShown = 1e-4;
  const double percent = 100 * error;
  if (percent < kLeastShown) return fmt::format("<{}%", kLeastShown);
  return fmt::format("{:.{}f}%", percent,
                     std::max(0, 1 - static_cast<int>(std::floor(std::log10(percent)))));
}

}  // namespace

std::string difference_cell(const OutputDifference& difference) {
  if (difference.not_finite > 0) return "NaN or inf";
  if (difference.unequal > 0)
    return fmt::format("{} of {} integers", difference.unequal, difference.elements);
  return difference.gravity() == 0 ? "none" : error_as_percent(difference.gravity());
}

std::string difference_clause(const OutputChange& change, const std::string& reference) {
  const auto& [method, name, difference] = *change.worst();
  if (difference.gravity() == 0) return fmt::format("its outputs equal those of {}", reference);
  const std::string place =
      change.outputs.size() == 1
          ? ""
          : fmt::format(" (output {}{}{})", name, method.empty() ? "" : " of ", method);
  std::string amount = "by up to " + difference_cell(difference);
  if (amount.find('<') != std::string::npos)
    amount = "by under " + difference_cell(difference).substr(1);
  if (difference.unequal > 0) amount = "in " + difference_cell(difference);
  if (difference.not_finite > 0)
    amount = fmt::format("by a NaN or an infinity in {} of {}", difference.not_finite,
                         count_of(difference.elements, "value"));
  return fmt::format("its outputs differ from those of {} {}{}", reference, amount, place);
}

std::vector<std::string> difference_notes(const std::vector<const OutputChange*>& changes) {
  std::vector<std::string> notes = {
      "The difference is the largest change of any output value on your inputs, as a share of that "
      "output's largest value."};
  if (std::ranges::any_of(changes, &OutputChange::is_evaluated))
    notes.emplace_back(
        "Core ML's outputs come from modelwhy's own evaluator, which rounds each op's result to "
        "its declared type. "
        "They are not from Apple's hardware, which also rounds inside ops.");
  if (std::ranges::any_of(changes, &OutputChange::takes_image))
    notes.emplace_back(
        "A Core ML model that takes an image got your array as its pixels, before its own scale "
        "and bias.");
  return notes;
}

std::string outputs_paragraph(const OutputChange& change) {
  if (change.worst() == nullptr)
    return fmt::format("The outputs were not compared: {}.", change.obstacle);
  std::string text =
      "B's" + difference_clause(change, "A").substr(std::string_view("its").size()) + ".";
  if (change.worst()->difference.gravity() == 0 && !change.is_evaluated) return text;
  return text + " " + join(difference_notes({&change}), " ");
}

}  // namespace modelwhy
