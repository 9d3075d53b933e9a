#include "report/describe/precisions.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "report/describe/accuracy.h"

namespace modelwhy {
namespace {

std::string samples_sentence(const Precisions::Method& method, bool is_named) {
  const std::string subject = is_named ? method.name : "It";
  if (method.is_made_up)
    return fmt::format("{} was judged on {}, which prove little.", subject,
                       count_of(method.judged_samples, "made-up input"));
  if (method.calibration_samples == 0)
    return fmt::format("{} was judged on your {}, and not calibrated.", subject,
                       count_of(method.judged_samples, "sample"));
  return fmt::format("{} was calibrated on {} of your samples, and judged on the other {}.",
                     subject, method.calibration_samples, method.judged_samples);
}

std::string name_of_layer(const Precisions& precisions, size_t number) {
  const Precisions::Layer& layer = precisions.layers[number];
  return fmt::format("{}{} {}", precisions.methods.size() > 1 ? layer.method + " " : "", layer.op,
                     layer.description);
}

// Core ML's layers have only bytes.
bool is_timed(const Precisions& precisions) {
  return std::ranges::any_of(precisions.layers,
                             [](const Precisions::Layer& layer) { return layer.saved_ms != 0; });
}

// The most harmful first.
Table table_of_layers(const Precisions& precisions, size_t most) {
  const std::vector<Precisions::Layer>& layers = precisions.layers;
  std::vector<size_t> order(layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return !layers[i].snr_db && !layers[i].is_pinned; });
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return layers[i].snr_db.value_or(INFINITY); });
  Table table{.title = "Layers",
              .header = {"layer", "op and weight", "could be", "snr then", "would save", "is"},
              .alignment = "rllrrl"};
  for (const size_t i : std::span(order).first(std::min(most, order.size()))) {
    const Precisions::Layer& layer = layers[i];
    table.rows.push_back(
        {std::to_string(i), name_of_layer(precisions, i), std::string(name_of(layer.coarsest)),
         layer.snr_db ? format_measure(Measure::Snr, *layer.snr_db) : "",
         is_timed(precisions) ? format_ms(std::max(layer.saved_ms, 0.0))
                              : format_bytes(static_cast<double>(layer.saved_bytes)),
         fmt::format("{}{}", name_of(layer.precision), layer.is_pinned ? ", pinned" : "")});
  }
  if (!order.empty())
    table.caption =
        fmt::format("The most harmful layers, each tried alone. {}--pin LAYER keeps one in float.",
                    is_timed(precisions) ? "The times are predicted. " : "");
  return table;
}

Scatter plot_of_layers(const Precisions& precisions) {
  const bool has_times = is_timed(precisions);
  Scatter plot{
      .title = fmt::format("Error against {}, for each layer at its coarsest precision",
                           has_times ? "time" : "size"),
      .x_title = has_times ? "Time that it saves, in ms (predicted)" : "Bytes that it saves, in MB",
      .y_title = "Noise that it alone adds, in dB of the outputs (measured)"};
  for (size_t i = 0; i < precisions.layers.size(); ++i) {
    const Precisions::Layer& layer = precisions.layers[i];
    if (!layer.snr_db) continue;
    constexpr double kQuietest = 100;
    plot.points.push_back(
        {has_times ? layer.saved_ms : static_cast<double>(layer.saved_bytes) / 1e6,
         -std::min(*layer.snr_db, kQuietest), std::string(name_of(layer.precision)),
         fmt::format("Layer {}: {}", i, name_of_layer(precisions, i))});
  }
  return plot;
}

}  // namespace

std::string accuracy_clause(const Precisions& precisions) {
  Lines made_up;
  for (const Precisions::Method& method : precisions.methods) {
    if (method.is_made_up) made_up.push_back(method.name);
  }
  if (made_up.size() == precisions.methods.size())
    return ". It is lossy, and was checked only on made-up inputs.";
  if (!made_up.empty())
    return fmt::format(". It is lossy, and for {} was checked only on made-up inputs.",
                       join(made_up, " and "));
  std::optional<double> least;
  for (const Accuracy& output : precisions.outputs) {
    if (output.values.contains(Measure::Snr))
      least = std::min(least.value_or(INFINITY), output.values.at(Measure::Snr));
  }
  return least ? fmt::format(". Signal to noise on your samples: {}.",
                             format_measure(Measure::Snr, *least))
               : ". It is lossy.";
}

void add_precisions(Blocks& blocks, const Precisions& precisions) {
  constexpr size_t kMostInText = 5;
  constexpr size_t kMostOnPage = 15;
  blocks.add(table_of_accuracy(precisions.outputs));
  Lines sentences;
  for (const Precisions::Method& method : precisions.methods)
    sentences.push_back(samples_sentence(method, precisions.methods.size() > 1));
  const bool is_default = precisions.limits.empty();
  sentences.push_back(
      fmt::format("It holds {}{}.",
                  limits_in_words(is_default ? Measures{*precisions.defaults.find(Measure::Snr)}
                                             : precisions.limits),
                  is_default ? ", the default; --tolerance sets another limit" : ""));
  std::map<quantize::Precision, size_t> counts;
  for (const Precisions::Layer& layer : precisions.layers) ++counts[layer.precision];
  Lines census;
  for (const auto& [precision, count] : counts)
    census.push_back(fmt::format("{} {}", count, name_of(precision)));
  sentences.push_back(fmt::format("Its layers: {}.", join(census, ", ")));
  blocks.say(join(sentences, " "));
  if (Scatter plot = plot_of_layers(precisions); !plot.points.empty())
    blocks.add(std::move(plot), kOnPage);
  for (const auto& [most, forms] :
       {std::pair(kMostInText, kOffPage), std::pair(kMostOnPage, kOnPage)}) {
    if (Table table = table_of_layers(precisions, most); !table.rows.empty())
      blocks.add(std::move(table), forms);
  }
}

}  // namespace modelwhy
