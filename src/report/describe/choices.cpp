#include "report/describe/choices.h"

#include <fmt/format.h>

#include "base/text.h"
#include "profile/device_report.h"
#include "report/describe/repair_words.h"

namespace modelwhy {
namespace {

std::string signed_bytes(int64_t bytes) {
  return (bytes < 0 ? "-" : "+") + format_bytes(static_cast<double>(std::abs(bytes)));
}

std::string gain_of_forms(const Repair& repair, const Choices::Gain& gain) {
  int64_t bytes = 0;
  for (const Choices::Row& row : repair.choices.rows)
    bytes += row.method == gain.method ? row.added_bytes : 0;
  const std::string subject = repair.methods.size() > 1 ? gain.method : "a call";
  const std::string basis = gain.change.interval
                                ? fmt::format("interval {}, {}", speedup_interval(gain.change),
                                              on_machine(repair.machine))
                                : "predicted for " + repair.choices.target;
  return fmt::format(
      "For {} in the file, these forms make {} {} as fast as the repair without them ({}).",
      signed_bytes(bytes), subject, format_speedup(gain.change), basis);
}

}  // namespace

Table table_of_choices(const Repair& repair) {
  const Choices& choices = repair.choices;
  const std::string times = choices.by == "clock" ? "alone" : "alone, predicted";
  Table table{.title = "Forms", .header = {"layer", "count", "form", "file"}, .alignment = "lrlr"};
  if (choices.by != "plan") {
    table.header.push_back(times);
    table.alignment += 'r';
  }
  for (const Choices::Row& row : choices.rows) {
    table.rows.push_back({repair.methods.size() > 1 ? row.method + ": " + row.layer : row.layer,
                          std::to_string(row.count), row.form, signed_bytes(row.added_bytes)});
    if (row.layer_ms)
      table.rows.back().push_back(
          format_speedup({.ratio = row.layer_ms->at(1) / row.layer_ms->at(0)}));
  }
  return table;
}

std::vector<std::string> notes_on_choices(const Repair& repair) {
  const Choices& choices = repair.choices;
  std::vector<std::string> notes;
  if (choices.by.empty()) {
    if (choices.offered > 0 && !repair.precisions) {
      notes.push_back(fmt::format(
          "{} other forms that are faster on some processors: try --tune --max-growth 300%.",
          count_of(choices.offered, "layer has", "layers have")));
    }
    return notes;
  }
  for (const Choices::Gain& gain : choices.gains) notes.push_back(gain_of_forms(repair, gain));
  if (choices.offered == 0) {
    notes.emplace_back(
        "No layer has another form. None does whose weights are quantized, shared or in a .ptd "
        "(see --allow embed-data), or whose batch varies.");
  } else if (choices.rows.empty() && choices.untimed == 0 && choices.by != "plan") {
    notes.emplace_back("No other form of a layer made the model faster.");
  }
  if (choices.by == "target")
    notes.push_back(fmt::format("The rates of {}: {}", choices.target, choices.target_source));
  if (choices.too_large > 0)
    notes.push_back(fmt::format("The forms of {} need more room (see --max-growth).",
                                count_of(choices.too_large, "layer")));
  if (choices.untimed > 0)
    notes.push_back(fmt::format("The time ran out before {} (see --tune-time).",
                                count_of(choices.untimed, "kind of layer", "kinds of layer")));
  if (!choices.plan_path.empty())
    notes.push_back(fmt::format(
        "The plan {} {}.", choices.by == "plan" ? "came from" : "is saved in", choices.plan_path));
  return notes;
}

}  // namespace modelwhy
