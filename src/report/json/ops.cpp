#include "report/json/ops.h"

#include <cmath>

namespace modelwhy {
namespace {

Json rounded(std::optional<double> amount) { return amount ? Json(std::llround(*amount)) : Json(); }

Json row_json(const OpRow& row) {
  const auto place = [](int32_t number) { return number < 0 ? Json() : Json(number); };
  const auto work = [&](double amount) { return row.has_work ? rounded(amount) : Json(); };
  // A list in braces would make an array of each field first, which slows `ops`.
  Json::object_t fields;
  fields.reserve(21);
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
  fields.emplace_back("layout", or_null(row.layout));
  return fields;
}

Json finding_json(const Finding& finding, const OpTable& table, const std::string& method) {
  Json rows = Json::array();
  for (const OpId op : finding.ops) rows.push_back(row_json(table.row_of(op)));
  return {
      {"id", finding.id},
      {"method", or_null(method)},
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
      {"fix_flags", or_null(finding.fix_flags)},
      {"ops", std::move(rows)}};
}

}  // namespace

Json json_of(const OpGroup& group, const OpTable& table) {
  const auto known = [](bool is_known, const Json& value) { return is_known ? value : Json(); };
  return {{"name", group.name},
          {"count", group.count},
          {"time_ms", known(table.has_times(), group.time_ms)},
          {"share", known(table.has_shares(), group.share)},
          {"flops", known(table.has_work(), rounded(group.flops))},
          {"bytes", known(table.has_work(), rounded(group.bytes))}};
}

Json groups_json(const OpTable& table, const std::string& by) {
  Json groups = Json::array();
  for (const OpGroup& group : group_ops(table, by)) groups.push_back(json_of(group, table));
  return groups;
}

Json plan_json(const OpTable& table) {
  if (!table.planning) return {};
  const Planning& planning = *table.planning;
  Json switches = Json::array();
  for (const auto& [last, next] : planning.switches) {
    switches.push_back(
        {{"index", next}, {"from", table.rows[last].device}, {"to", table.rows[next].device}});
  }
  return {{"chip", planning.chip},
          {"compute_units", planning.units},
          {"devices", groups_json(table, "device")},
          {"switches", std::move(switches)},
          {"charges_ms", planning.charges_ms},
          {"weight_bytes", rounded(planning.weight_bytes)},
          {"peak_activation_bytes", rounded(planning.peak_activation_bytes)}};
}

Json json_of(const OpTable& table) {
  Json rows = Json::array();
  for (const OpRow& row : table.rows) rows.push_back(row_json(row));
  return {{"basis", name_of(table.basis)},
          {"total_ms", table.has_times() ? Json(table.total_ms) : Json()},
          {"rest_ms", table.rest_ms},
          {"between_ops_ms", table.rest_ms - table.stall_ms},
          {"stall_ms", table.stall_ms},
          {"plan", plan_json(table)},
          {"ops", std::move(rows)}};
}

Json json_of(const std::vector<Finding>& findings, const OpTable& table,
             const std::string& method) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(finding_json(finding, table, method));
  return list;
}

Json json_of(const MethodCost& cost) {
  return {{"name", or_null(cost.name)},
          {"calls", cost.calls},
          {"call_ms", or_null(cost.call_ms)},
          {"basis", name_of(cost.basis)},
          {"share", or_null(cost.share)}};
}

Json workload_json(const WholeFile& file) {
  return {{"source", name_of(file.workload.source)}, {"total_ms", or_null(file.total_ms)}};
}

}  // namespace modelwhy
