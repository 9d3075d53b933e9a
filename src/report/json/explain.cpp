#include <algorithm>

#include "report/json/json.h"
#include "report/json/measurement.h"
#include "report/json/ops.h"

namespace modelwhy {
namespace {

Json device_times_json(const DeviceTimes& times) {
  return {{"machine", times.machine},
          {"compile_ms", or_null(times.compile_ms)},
          {"first_load_ms", or_null(times.first_load_ms)},
          {"cached_load_ms", or_null(times.cached_load_ms)},
          {"call_ms", times.call_ms ? json_of(*times.call_ms) : Json()}};
}

Json input_size_json(const InputSize& size) {
  Json inputs = Json::array();
  for (const auto& [name, shape, bounds, position] : size.inputs) {
    Json limits = Json::array();
    for (const int64_t bound : bounds) limits.push_back(bound < 0 ? Json() : Json(bound));
    inputs.push_back({{"name", name},
                      {"position", position},
                      {"shape", shape.empty() ? Json() : Json(std::vector<int64_t>(shape))},
                      {"bounds", std::move(limits)}});
  }
  return {{"source", name_of(size.source)},
          {"inputs", std::move(inputs)},
          {"ops_at_bounds", size.ops_at_bounds}};
}

// The main method, with the backends and warnings of all.
template <typename Result>
Json model_json(const Whole<Result>& whole) {
  Overview overview = whole.methods[whole.main].overview;
  overview.delegates = whole.overview.delegates;
  overview.unconfined = whole.overview.unconfined;
  for (const Result& method : whole.methods) {
    for (const std::string& warning : method.overview.warnings) {
      if (std::ranges::count(overview.warnings, warning) == 0) overview.warnings.push_back(warning);
    }
  }
  return overview_json(overview);
}

// The fields of the main method, and after them those of each other one.
template <typename Result, typename Fields>
std::string whole_json(const Whole<Result>& whole, Fields fields_of) {
  Json fields = {
      {"model", model_json(whole)}, {"workload", workload_json(whole)}, {"methods", Json::array()}};
  Json others = Json::array();
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    fields["methods"].push_back(json_of(whole.costs[i]));
    if (i == whole.main) continue;
    others.push_back({{"model", overview_json(whole.methods[i].overview)}});
    move_fields(fields_of(whole.methods[i]), others.back());
  }
  fields["other_methods"] = std::move(others);
  move_fields(fields_of(whole.methods[whole.main]), fields);
  return json_document(std::move(fields));
}

Json timing_json(const Explanation& method) {
  return {{"basis", name_of(method.ops.basis)},
          {"measurement", json_of(method.measurement)},
          {"roofline", json_of(method.roofline)},
          {"not_run", or_null(method.not_run)},
          {"plan", plan_json(method.ops)}};
}

}  // namespace

Json untimed_findings_json(const std::vector<Finding>& findings) {
  return json_of(findings, {.basis = Basis::Measured});
}

Json overview_json(const Overview& overview) {
  return {
      {"path", overview.path},
      {"format", overview.format},
      {"delegates", overview.delegates},
      {"file_bytes", overview.file_bytes},
      {"method", or_null(overview.method)},
      {"signature", or_null(overview.signature)},
      {"size", overview.size ? input_size_json(*overview.size) : Json()},
      {"methods", overview.methods},
      {"remarks", overview.remarks},
      {"warnings", overview.warnings},
      {"unconfined", or_null(overview.unconfined)},
      {"records", overview.records},
      {"device_times", overview.device_times ? device_times_json(*overview.device_times) : Json()}};
}

std::string explanation_json(const Whole<Explanation>& whole) {
  Json methods = Json::array();
  Json findings = Json::array();
  for (const Explanation& method : whole.methods) {
    Json& entry = methods.emplace_back(json_of(whole.costs[methods.size()]));
    entry["signature"] = or_null(method.overview.signature);
    entry["size"] = method.overview.size ? input_size_json(*method.overview.size) : Json();
    entry["summary"] = method.summary;
    entry["remarks"] = own_part(method.overview, whole.overview).remarks;
    entry.update(timing_json(method));
    for (Json& finding : json_of(method.findings, method.ops, method.overview.method))
      findings.push_back(std::move(finding));
  }
  const Explanation& main = whole.methods[whole.main];
  for (Json& finding : json_of(whole.findings, main.ops)) findings.push_back(std::move(finding));
  Json fields = {{"model", model_json(whole)}, {"summary", whole.summary}};
  fields.update(timing_json(main));
  fields["wall"] = json_of(main.wall);
  fields["workload"] = workload_json(whole);
  fields["methods"] = std::move(methods);
  fields["findings"] = std::move(findings);
  return json_document(std::move(fields));
}

std::string ops_json(const Whole<OpListing>& whole, const std::string& by) {
  return whole_json(whole, [&](const OpListing& listing) {
    Json fields = {{"measurement", json_of(listing.measurement)}};
    if (!by.empty()) fields["groups"] = groups_json(listing.ops, by);
    if (by == "module") fields["repeats"] = groups_json(listing.ops, "repeat");
    move_fields(json_of(listing.ops), fields);
    return fields;
  });
}

std::string profile_json(const Whole<Profile>& whole) {
  return whole_json(whole, [](const Profile& profile) {
    Json fields = json_of(profile.measurement);
    fields["roofline"] = json_of(profile.roofline);
    fields["generation"] = generation_json(profile.generation, 0);
    fields["findings"] = json_of(profile.findings, profile.ops, profile.overview.method);
    move_fields(json_of(profile.ops), fields);
    return fields;
  });
}

std::string rules_json(const std::vector<RuleDoc>& rules) {
  Json list = Json::array();
  for (const RuleDoc& rule : rules) {
    list.push_back({{"id", rule.id},
                    {"format", rule.format},
                    {"summary", rule.summary},
                    {"explanation", rule.explanation},
                    {"remedy", rule.remedy},
                    {"repair", or_null(rule.all_repairs())}});
  }
  return json_document({{"rules", std::move(list)}});
}

}  // namespace modelwhy
