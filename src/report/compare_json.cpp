#include "base/text.h"
#include "report/json.h"
#include "report/ops_json.h"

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

}  // namespace

std::string comparison_json(const Comparison& comparison) {
  Json types = Json::array();
  Json devices = Json::array();
  Json changes = Json::array();
  for (const OpChange& change : comparison.ops) changes.push_back(json_of(change));
  for (const ComparisonRow& row : comparison.types) types.push_back(json_of(row, comparison));
  for (const ComparisonRow& row : comparison.devices)
    devices.emplace_back(json_of(row, comparison)).erase("same");
  return json_document({{"models",
                         {{"before", overview_json(comparison.before.overview)},
                          {"after", overview_json(comparison.after.overview)}}},
                        {"summary", comparison.summary},
                        {"notes", comparison.notes},
                        {"ratio", or_null(comparison.ratio)},
                        {"basis", comparison.ratio ? Json(name_of(comparison.basis)) : Json()},
                        {"significant", or_null(comparison.significant)},
                        {"interval", comparison.interval ? Json{{"low", comparison.interval->low},
                                                                {"high", comparison.interval->high}}
                                                         : Json()},
                        {"call_ms", comparison.call_ms ? Json{{"before", comparison.call_ms->at(0)},
                                                              {"after", comparison.call_ms->at(1)}}
                                                       : Json()},
                        {"total", json_of(comparison.total, comparison)},
                        {"rows", std::move(types)},
                        {"devices", std::move(devices)},
                        {"ops", std::move(changes)},
                        {"moved", comparison.moved},
                        {"findings",
                         {{"gained", json_of(comparison.gained, comparison.after.ops)},
                          {"lost", json_of(comparison.lost, comparison.before.ops)},
                          {"kept", json_of(comparison.kept, comparison.after.ops)}}}});
}

}  // namespace modelwhy
