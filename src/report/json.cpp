#include "report/json.h"

#include "base/text.h"
#include "report/measurement_json.h"

namespace modelwhy {
namespace {

using modelwhy::json_of;

Json json_of(const DeviceTimes& times) {
  return {{"machine", times.machine},
          {"compile_ms", or_null(times.compile_ms)},
          {"first_load_ms", or_null(times.first_load_ms)},
          {"cached_load_ms", or_null(times.cached_load_ms)},
          {"call_ms", times.call_ms ? json_of(*times.call_ms) : Json()}};
}

Json whole(std::optional<double> amount) { return amount ? Json(std::llround(*amount)) : Json(); }

Json json_of(const OpRow& row) {
  const auto place = [](int32_t number) { return number < 0 ? Json() : Json(number); };
  const auto work = [&](double amount) { return row.has_work ? whole(amount) : Json(); };
  // A list in braces would make an array of each field first, which slows `ops`.
  Json::object_t fields;
  fields.reserve(20);
  fields.emplace_back("index", row.index);
  fields.emplace_back("type", row.type);
  fields.emplace_back("name", or_null(row.name));
  fields.emplace_back("device", or_null(row.device));
  fields.emplace_back("supported", row.supported.empty() ? Json() : Json(row.supported));
  fields.emplace_back("reason", or_null(row.reason));
  fields.emplace_back("time_ms", or_null(row.time_ms));
  fields.emplace_back("share", or_null(row.share));
  fields.emplace_back("basis", name_of(row.basis));
  fields.emplace_back("flops", work(row.flops));
  fields.emplace_back("bytes", work(row.bytes));
  fields.emplace_back("inputs", row.inputs);
  fields.emplace_back("outputs", row.outputs);
  fields.emplace_back("instruction", place(row.instruction));
  fields.emplace_back("node", place(row.node));
  fields.emplace_back("depth", row.depth);
  fields.emplace_back("disagreement", or_null(row.disagreement));
  fields.emplace_back("module", or_null(row.module));
  fields.emplace_back("source", or_null(row.source));
  fields.emplace_back("least_ms", or_null(row.least_ms));
  return fields;
}

Json json_of(const OpGroup& group, const OpTable& table) {
  const auto known = [](bool is_known, const Json& value) { return is_known ? value : Json(); };
  return {{"name", group.name},
          {"count", group.count},
          {"time_ms", known(table.has_times(), group.time_ms)},
          {"share", known(table.has_shares(), group.share)},
          {"flops", known(table.has_work(), whole(group.flops))},
          {"bytes", known(table.has_work(), whole(group.bytes))}};
}

Json groups_of(const OpTable& table, const std::string& by) {
  Json groups = Json::array();
  for (const OpGroup& group : group_ops(table, by)) groups.push_back(json_of(group, table));
  return groups;
}

Json plan_of(const OpTable& table) {
  if (!table.planning) return {};
  const Planning& planning = *table.planning;
  Json switches = Json::array();
  for (const auto& [last, next] : planning.switches) {
    switches.push_back(
        {{"index", next}, {"from", table.rows[last].device}, {"to", table.rows[next].device}});
  }
  return {{"chip", planning.chip},
          {"compute_units", planning.units},
          {"devices", groups_of(table, "device")},
          {"switches", std::move(switches)},
          {"charges_ms", planning.charges_ms},
          {"weight_bytes", whole(planning.weight_bytes)},
          {"peak_activation_bytes", whole(planning.peak_activation_bytes)}};
}

Json json_of(const OpTable& table) {
  Json rows = Json::array();
  for (const OpRow& row : table.rows) rows.push_back(json_of(row));
  return {{"basis", name_of(table.basis)},
          {"total_ms", table.has_times() ? Json(table.total_ms) : Json()},
          {"rest_ms", table.rest_ms},
          {"plan", plan_of(table)},
          {"ops", std::move(rows)}};
}

Json json_of(const Finding& finding, const OpTable& table) {
  Json rows = Json::array();
  for (const OpId op : finding.ops) rows.push_back(json_of(table.row_of(op)));
  return {
      {"id", finding.id},
      {"severity", name_of(finding.severity)},
      {"message", finding.message},
      {"advice", finding.code.empty() ? finding.advice : finding.advice + "\n\n" + finding.code},
      {"code", or_null(finding.code)},
      {"certainty", finding.certainty ? Json(name_of(*finding.certainty)) : Json()},
      {"evidence", or_null(finding.evidence)},
      {"time_ms", or_null(finding.time_ms)},
      {"share", or_null(finding.share)},
      {"basis", name_of(table.basis)},
      {"fixable", finding.fixable},
      {"ops", std::move(rows)}};
}

Json json_of(const std::vector<Finding>& findings, const OpTable& table) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(json_of(finding, table));
  return list;
}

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

Json untimed_findings_json(const std::vector<Finding>& findings) {
  return json_of(findings, {.basis = Basis::Measured});
}

Json overview_json(const Overview& overview) {
  return {{"path", overview.path},
          {"format", overview.format},
          {"delegates", overview.delegates},
          {"file_bytes", overview.file_bytes},
          {"method", or_null(overview.method)},
          {"signature", or_null(overview.signature)},
          {"methods", overview.methods},
          {"remarks", overview.remarks},
          {"warnings", overview.warnings},
          {"unconfined", or_null(overview.unconfined)},
          {"records", overview.records},
          {"device_times", overview.device_times ? json_of(*overview.device_times) : Json()}};
}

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

std::string explanation_json(const Explanation& explanation) {
  return json_document({{"model", overview_json(explanation.overview)},
                        {"summary", explanation.summary},
                        {"basis", name_of(explanation.ops.basis)},
                        {"measurement", json_of(explanation.measurement)},
                        {"roofline", json_of(explanation.roofline)},
                        {"wall", json_of(explanation.wall)},
                        {"not_run", or_null(explanation.not_run)},
                        {"plan", plan_of(explanation.ops)},
                        {"findings", json_of(explanation.findings, explanation.ops)}});
}

std::string ops_json(const OpListing& listing, const std::string& by) {
  Json fields = {{"model", overview_json(listing.overview)}};
  move_fields(json_of(listing.ops), fields);
  fields["measurement"] = json_of(listing.measurement);
  if (!by.empty()) fields["groups"] = groups_of(listing.ops, by);
  if (by == "module") fields["repeats"] = groups_of(listing.ops, "repeat");
  return json_document(std::move(fields));
}

std::string profile_json(const Profile& profile) {
  Json fields = {{"model", overview_json(profile.overview)}};
  fields.update(json_of(profile.measurement));
  fields["roofline"] = json_of(profile.roofline);
  fields["findings"] = json_of(profile.findings, profile.ops);
  move_fields(json_of(profile.ops), fields);
  return json_document(std::move(fields));
}

std::string rules_json(const std::vector<RuleDoc>& rules) {
  Json list = Json::array();
  for (const RuleDoc& rule : rules) {
    list.push_back({{"id", rule.id},
                    {"format", rule.format},
                    {"summary", rule.summary},
                    {"explanation", rule.explanation},
                    {"remedy", rule.remedy},
                    {"repair", or_null(std::string(rule.repair))}});
  }
  return json_document({{"rules", std::move(list)}});
}

}  // namespace modelwhy
