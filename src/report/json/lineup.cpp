#include "report/describe/lineup.h"

#include <algorithm>

#include "base/text.h"
#include "report/json/json.h"
#include "report/json/outputs.h"
#include "report/rows_csv.h"

namespace modelwhy {
namespace {

Json lineup_time_json(const LineupTime& time) {
  return {{"ms", time.ms}, {"basis", name_of(time.scale.basis)}, {"scale", time.scale.title}};
}

// What has one value for a model, as the CSV gives it too.
Json figures_of_row(const Lineup& lineup, size_t place) {
  const LineupRow& row = lineup.rows[place];
  const LineupTime* time = leading_time(lineup, place);
  const auto [finding, method] = row.worst_finding();
  return {{"name", row.name},
          {"path", row.options.path},
          {"error", or_null(row.error)},
          {"file_bytes", or_null(row.file_bytes)},
          {"lacks_weights", row.lacks_weights},
          {"memory_bytes", or_null(row.memory_bytes)},
          {"device", or_null(row.device)},
          {"device_share", or_null(row.device_share)},
          {"time_ms", time != nullptr ? Json(time->ms) : Json()},
          {"basis", time != nullptr ? Json(name_of(time->scale.basis)) : Json()},
          {"scale", time != nullptr ? Json(time->scale.title) : Json()},
          {"executorch", or_null(row.executorch)},
          {"ios", or_null(row.ios)},
          {"finding", finding != nullptr ? Json(finding->id) : Json()},
          {"severity", finding != nullptr ? Json(name_of(finding->severity)) : Json()},
          {"finding_method", or_null(method)},
          {"passed", lineup.is_check ? Json(row.check && row.check->passed) : Json()}};
}

Json lineup_row_json(const Lineup& lineup, size_t place) {
  const LineupRow& row = lineup.rows[place];
  Json fields = figures_of_row(lineup, place);
  Json times = Json::array();
  for (const LineupTime& time : row.times) times.push_back(lineup_time_json(time));
  Json calls = Json::object();
  for (const auto& [method, sizes] : row.input_sizes) calls[method] = row.workload.calls_of(method);
  move_fields(
      {{"times", std::move(times)},
       {"calls", std::move(calls)},
       {"difference", outputs_json(row.outputs)},
       {"data", row.options.data_paths},
       {"evidence", row.options.more_paths},
       {"explanation", row.explanation ? Json::parse(explanation_json(*row.explanation)) : Json()},
       {"check", row.check ? Json::parse(check_json(*row.check)) : Json()}},
      fields);
  return fields;
}

}  // namespace

std::string lineup_json(const Lineup& lineup) {
  const auto name_at = [&](std::optional<size_t> row) {
    return row ? Json(lineup.rows[*row].name) : Json();
  };
  Json rankings = Json::array();
  for (const Ranking& ranking : lineup.rankings) {
    Json names = Json::array();
    for (const auto& [row, time] : ranking.rows) names.push_back(name_at(row));
    rankings.push_back({{"scale", ranking.scale.title},
                        {"basis", name_of(ranking.scale.basis)},
                        {"models", std::move(names)},
                        {"tied", ranking.tied}});
  }
  Json rows = Json::array();
  for (size_t i = 0; i < lineup.rows.size(); ++i) rows.push_back(lineup_row_json(lineup, i));
  const bool have_passed = std::ranges::all_of(
      lineup.rows, [](const LineupRow& row) { return row.check && row.check->passed; });
  Json fields = {{"summary", lineup_summary(lineup)},
                 {"passed", lineup.is_check ? Json(have_passed) : Json()},
                 {"rankings", std::move(rankings)},
                 {"smallest", name_at(lineup.smallest)},
                 {"reference", name_at(lineup.reference)},
                 {"notes", lineup_notes(lineup)}};
  fields["rows"] = std::move(rows);
  return json_document(std::move(fields));
}

std::string lineup_csv(const Lineup& lineup) {
  std::string text;
  for (size_t i = 0; i < lineup.rows.size(); ++i) {
    Json fields = figures_of_row(lineup, i);
    const Json difference = outputs_json(lineup.rows[i].outputs);
    for (const char* name : {"max_error", "not_finite", "unequal", "not_compared"})
      fields[name] = difference.is_null() ? Json() : difference[name];
    std::vector<std::string> names;
    std::vector<std::string> cells;
    for (const auto& field : fields.items()) {
      const Json& value = field.value();
      names.push_back(field.key());
      cells.push_back(value.is_string() ? csv_cell(value.get<std::string>())
                      : value.is_null() ? ""
                                        : value.dump());
    }
    text += (i == 0 ? csv_line(names) : "") + csv_line(cells);
  }
  return text;
}

}  // namespace modelwhy
