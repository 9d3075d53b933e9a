#include "base/text.h"
#include "report/describe/compare_words.h"
#include "report/describe/outputs.h"
#include "report/json/json.h"
#include "report/json/measurement.h"
#include "report/json/ops.h"
#include "report/json/outputs.h"

namespace modelwhy {
namespace {

using modelwhy::json_of;

Json json_of(const OpChange& change) {
  const auto side = [](const OpGroup& group) {
    return Json{
        {"types", split(group.name, '+')}, {"count", group.count}, {"time_ms", group.time_ms}};
  };
  return {{"name", change.name}, {"before", side(change.before)}, {"after", side(change.after)}};
}

Json json_of(const ComparisonRow& row, const Comparison& comparison) {
  Json fields = {{"name", row.name},
                 {"before", row.before.count},
                 {"after", row.after.count},
                 {"same", row.same}};
  const Json before = json_of(row.before, comparison.before.ops);
  const Json after = json_of(row.after, comparison.after.ops);
  for (const char* key : {"time_ms", "share", "flops", "bytes"})
    fields[key] = {{"before", before[key]}, {"after", after[key]}};
  return fields;
}

// `times` names the field of the two times.
Json change_json(const TimeChange& change, const char* times) {
  const auto& interval = change.interval;
  return {{"ratio", or_null(change.ratio)},
          {"basis", change.ratio ? Json(name_of(change.basis)) : Json()},
          {"significant", or_null(change.significant)},
          {"interval", interval ? Json{{"low", interval->low}, {"high", interval->high}} : Json()},
          {times, interval && change.call_ms
                      ? Json{{"before", change.call_ms->at(0)}, {"after", change.call_ms->at(1)}}
                      : Json()}};
}

Json compared_fields(const Comparison& comparison) {
  Json types = Json::array();
  Json devices = Json::array();
  Json changes = Json::array();
  for (const OpChange& change : comparison.ops) changes.push_back(json_of(change));
  for (const ComparisonRow& row : comparison.types) types.push_back(json_of(row, comparison));
  for (const ComparisonRow& row : comparison.devices)
    devices.emplace_back(json_of(row, comparison)).erase("same");
  Json fields = {{"models",
                  {{"before", overview_json(comparison.before.overview)},
                   {"after", overview_json(comparison.after.overview)}}},
                 {"summary", comparison.summary},
                 {"notes", comparison.notes}};
  fields.update(change_json(comparison, "call_ms"));
  move_fields({{"total", json_of(comparison.total, comparison)},
               {"rows", std::move(types)},
               {"devices", std::move(devices)},
               {"ops", std::move(changes)},
               {"moved", comparison.moved},
               {"generation",
                {{"before", generation_json(comparison.generation, 0)},
                 {"after", generation_json(comparison.generation, 1)}}}},
              fields);
  return fields;
}

Json findings_of_all(const FileComparison& files, std::vector<Finding> Comparison::*list,
                     Explanation Comparison::*side) {
  Json findings = Json::array();
  for (const Comparison& method : files.methods) {
    for (Json& finding : json_of(method.*list, (method.*side).ops, (method.*side).overview.method))
      findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

std::string comparison_json(const FileComparison& files) {
  Json methods = Json::array();
  Json others = Json::array();
  for (const Comparison& method : files.methods) {
    if (methods.size() != files.main) others.push_back(compared_fields(method));
    methods
        .emplace_back(Json{{"name", or_null(method.after.overview.method)},
                           {"calls", files.calls_of(method)},
                           {"summary", method.summary}})
        .update(change_json(method, "call_ms"));
  }
  Json workload = {{"source", name_of(files.workload.source)}};
  workload.update(change_json(files.total, "total_ms"));
  Json fields = compared_fields(files.methods[files.main]);
  if (files.outputs) fields["notes"].push_back(outputs_paragraph(*files.outputs));
  for (const std::string& note : notes_on(files)) fields["notes"].push_back(note);
  move_fields({{"findings",
                {{"gained", findings_of_all(files, &Comparison::gained, &Comparison::after)},
                 {"lost", findings_of_all(files, &Comparison::lost, &Comparison::before)},
                 {"kept", findings_of_all(files, &Comparison::kept, &Comparison::after)}}},
               {"difference", outputs_json(files.outputs)},
               {"workload", std::move(workload)},
               {"methods", std::move(methods)},
               {"unshared_methods", {{"before", files.only_before}, {"after", files.only_after}}},
               {"other_methods", std::move(others)}},
              fields);
  return json_document(std::move(fields));
}

}  // namespace modelwhy
