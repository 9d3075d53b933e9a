#include "report/describe/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/describe/accuracy.h"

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

std::string parting_sentence(const Parting& parting, bool names_method) {
  if (!parting.earliest || !parting.steepest) return "";
  const auto layer = [&](size_t i) {
    const auto& [first, second, snr] = parting.layers[i];
    return fmt::format("B's {}{}", second, first == second ? "" : fmt::format(" (A's {})", first));
  };
  const auto snr = [&](size_t i) { return format_measure(Measure::Snr, parting.layers[i].snr_db); };
  std::string text = fmt::format("{} first part at {}, with a signal to noise of {}.",
                                 names_method ? "In " + parting.method + ", they" : "They",
                                 layer(*parting.earliest), snr(*parting.earliest));
  if (*parting.steepest == *parting.earliest) return text;
  return text + fmt::format(" It falls the most at {}, from {} to {}.", layer(*parting.steepest),
                            snr(*parting.steepest - 1), snr(*parting.steepest));
}

Scatter plot_of_parting(const Parting& parting) {
  constexpr double kClearest = 80;
  Scatter plot{.title = "How the files drift apart in " + parting.method,
               .x_title = "Layers, in order",
               .y_title = "Signal to noise after each, in dB (measured)"};
  for (size_t i = 0; i < parting.layers.size(); ++i) {
    plot.points.push_back({static_cast<double>(i), std::min(parting.layers[i].snr_db, kClearest),
                           i == parting.steepest ? "falls the most" : "layer",
                           "B's " + parting.layers[i].second});
  }
  return plot;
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

void add_output_change(Blocks& blocks, const OutputChange& change) {
  blocks.say(outputs_paragraph(change));
  if (change.worst() == nullptr || change.worst()->difference.gravity() == 0) return;
  blocks.add(table_of_accuracy(change.accuracy));
  for (const Parting& parting : change.partings) {
    blocks.say(parting_sentence(parting, change.partings.size() > 1));
    if (parting.earliest && parting.layers.size() > 2)
      blocks.add(plot_of_parting(parting), kOnPage);
  }
}

}  // namespace modelwhy
