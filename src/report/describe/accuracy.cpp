#include "report/describe/accuracy.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace modelwhy {

Table table_of_accuracy(const std::vector<Accuracy>& outputs) {
  constexpr size_t kMostRows = 12;
  const bool has_methods = std::ranges::any_of(
      outputs, [&](const Accuracy& one) { return one.method != outputs[0].method; });
  Table table{.title = "Accuracy",
              .header = {"output", "samples"},
              .alignment = "lr",
              .keeps_columns = true};
  for (const MeasureDoc& doc : kMeasures)
    table.header.emplace_back(doc.measure == Measure::Error ? "max error" : doc.key);
  table.header.emplace_back("NaN or inf");
  table.alignment.resize(table.header.size(), 'r');
  std::vector<Accuracy> shown = outputs;
  if (shown.size() > kMostRows) {
    std::ranges::stable_sort(shown, {}, [](const Accuracy& one) {
      return std::pair(one.not_finite == 0,
                       one.values.contains(Measure::Snr) ? one.values.at(Measure::Snr) : 0);
    });
    shown.resize(kMostRows);
    table.caption =
        fmt::format("These are the worst of {} outputs; --json has all.", outputs.size());
  }
  for (const auto& [method, output, samples, not_finite, values] : shown) {
    Lines& row = table.rows.emplace_back(
        Lines{(has_methods ? method + ": " : "") + (output.empty() ? "all" : output),
              std::to_string(samples)});
    for (const MeasureDoc& doc : kMeasures)
      row.push_back(
          values.contains(doc.measure) ? format_measure(doc.measure, values.at(doc.measure)) : "");
    row.push_back(not_finite > 0 ? std::to_string(not_finite) : "");
  }
  return table;
}

std::string limits_in_words(const Measures& limits) {
  Lines parts;
  for (const auto& [measure, bound] : limits) {
    const MeasureDoc& doc = doc_of(measure);
    parts.push_back(fmt::format("{} at {} {}", doc.title, doc.is_minimum ? "least" : "most",
                                format_measure(measure, bound)));
  }
  return join(parts, " and ");
}

}  // namespace modelwhy
