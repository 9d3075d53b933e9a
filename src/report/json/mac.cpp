#include <fmt/format.h>

#include <algorithm>

#include "report/json/json.h"
#include "report/json/ops.h"
#include "rules/coreml/mac_verdict.h"

namespace modelwhy {
namespace {

using coreml::MacRun;

Json json_of(const coreml::RecordedOp& op) {
  Json supported;
  for (const coreml::Device device : coreml::kDevices) {
    if (op.supported && (*op.supported)[device]) supported.push_back(id_of(device));
  }
  return {{"type", or_null(op.type)},
          {"name", or_null(op.name)},
          {"device", op.device ? Json(id_of(*op.device)) : Json()},
          {"supported", supported},
          {"share", or_null(op.share)}};
}

Json times_of(const MacRun& run) {
  const std::optional<Spread>& calls = run.times.call_ms;
  return {{"compute_units", run.units},
          {"compile_ms", or_null(run.times.compile_ms)},
          {"load_ms", or_null(run.times.first_load_ms)},
          {"cached_load_ms", or_null(run.times.cached_load_ms)},
          {"first_call_ms", or_null(run.first_call_ms)},
          {"call_ms",
           calls ? Json{{"median", calls->median}, {"low", calls->low}, {"high", calls->high}}
                 : Json()},
          {"calls", run.calls}};
}

Json json_of(const MacRun& run) {
  Json fields = times_of(run);
  fields.update({{"problems", Json::array()}, {"ops", Json::array()}});
  for (const coreml::Problem& problem : run.problems) {
    fields["problems"].push_back({{"step", coreml::kStepIds[static_cast<size_t>(problem.step)]},
                                  {"timed_out", problem.timed_out},
                                  {"message", or_null(problem.message)}});
  }
  for (const coreml::RecordedOp& op : run.ops) fields["ops"].push_back(json_of(op));
  return fields;
}

Json function_json(const coreml::MacProfile& profile, const OpListing& listing) {
  Json fields = {{"model", overview_json(listing.overview)},
                 {"machine", profile.machine},
                 {"coremltools", profile.coremltools},
                 {"timeout_s", profile.timeout_s},
                 {"summary", coreml::verdict_on(profile)}};
  fields.update(times_of(profile.runs[0]));
  for (const MacRun& run : profile.runs) fields["runs"].push_back(json_of(run));
  fields["measurement"] = Json();
  move_fields(json_of(listing.ops), fields);
  return fields;
}

}  // namespace

std::string mac_profile_json(const MacReport& report) {
  const Whole<OpListing>& whole = report.listing;
  Json methods = Json::array();
  Json others = Json::array();
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    methods.push_back(json_of(whole.costs[i]));
    if (i != whole.main) others.push_back(function_json(report.profiles[i], whole.methods[i]));
  }
  Json fields = function_json(report.profiles[whole.main], whole.methods[whole.main]);
  move_fields({{"workload", workload_json(whole)},
               {"methods", std::move(methods)},
               {"other_methods", std::move(others)}},
              fields);
  return json_document(std::move(fields));
}

}  // namespace modelwhy
