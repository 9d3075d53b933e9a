#include "report/json.h"

#include "report/json_parts.h"

namespace modelwhy {
namespace {

Json json_of(const Overview& overview) {
  return {{"path", overview.path},           {"format", overview.format},
          {"delegates", overview.delegates}, {"file_bytes", overview.file_bytes},
          {"method", overview.method},       {"signature", overview.signature},
          {"methods", overview.methods},     {"remarks", overview.remarks}};
}

Json json_of(const OpRow& row) {
  const auto place = [](int32_t number) { return number < 0 ? Json() : Json(number); };
  return {{"index", row.index},
          {"type", row.type},
          {"name", row.name},
          {"device", row.device},
          {"supported", row.supported},
          {"reason", or_null(row.reason)},
          {"time_ms", or_null(row.time_ms)},
          {"share", or_null(row.share)},
          {"basis", name_of(row.basis)},
          {"flops", std::llround(row.flops)},
          {"bytes", std::llround(row.bytes)},
          {"inputs", row.inputs},
          {"outputs", row.outputs},
          {"instruction", place(row.instruction)},
          {"node", place(row.node)}};
}

Json json_of(const OpTable& table) {
  Json rows = Json::array();
  for (const OpRow& row : table.rows) rows.push_back(json_of(row));
  return {{"basis", name_of(table.basis)},
          {"total_ms", table.total_ms},
          {"rest_ms", table.rest_ms},
          {"ops", std::move(rows)}};
}

Json json_of(const Measurement& measured) {
  return {{"threads", measured.threads},
          {"load_ms", measured.load_ms},
          {"first_call_ms", measured.first_call_ms},
          {"call_ms",
           {{"median", measured.call_ms.median},
            {"low", measured.call_ms.low},
            {"high", measured.call_ms.high}}},
          {"calls", measured.calls},
          {"traced_call_ms", measured.traced_call_ms}};
}

Json json_of(const Finding& finding, const OpTable& table) {
  Json rows = Json::array();
  for (const OpId op : finding.ops) rows.push_back(json_of(table.row_of(op)));
  return {{"id", finding.id},
          {"severity", name_of(finding.severity)},
          {"message", finding.message},
          {"advice", finding.advice},
          {"time_ms", or_null(finding.time_ms)},
          {"share", or_null(finding.share)},
          {"basis", name_of(table.basis)},
          {"fixable", finding.fixable},
          {"ops", std::move(rows)}};
}

}  // namespace

std::string explanation_json(const Explanation& explanation) {
  Json findings = Json::array();
  for (const Finding& finding : explanation.findings)
    findings.push_back(json_of(finding, explanation.ops));
  return json_document(
      {{"model", json_of(explanation.overview)},
       {"summary", explanation.summary},
       {"basis", name_of(explanation.ops.basis)},
       {"measurement", explanation.measurement ? json_of(*explanation.measurement) : Json()},
       {"not_run", or_null(explanation.not_run)},
       {"findings", std::move(findings)}});
}

std::string ops_json(const OpListing& listing, const std::string& by) {
  Json fields = {{"model", json_of(listing.overview)}};
  fields.update(json_of(listing.ops));
  if (!by.empty()) {
    Json& groups = fields["groups"] = Json::array();
    for (const OpGroup& group : group_ops(listing.ops, by)) {
      groups.push_back({{"name", group.name},
                        {"count", group.count},
                        {"time_ms", group.time_ms},
                        {"share", group.share},
                        {"flops", std::llround(group.flops)},
                        {"bytes", std::llround(group.bytes)}});
    }
  }
  return json_document(fields);
}

std::string profile_json(const Profile& profile) {
  Json fields = {{"model", json_of(profile.overview)}};
  fields.update(json_of(profile.measurement));
  fields.update(json_of(profile.ops));
  return json_document(fields);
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
