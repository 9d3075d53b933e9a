#include "report/coreml_repair_text.h"
#include "report/json.h"
#include "report/json_parts.h"
#include "report/repair_check.h"

namespace modelwhy {
namespace {

Json json_of(const FileFacts& facts) {
  return {{"file_bytes", facts.file_bytes},
          {"planned_bytes", facts.planned_bytes},
          {"kernel_calls", facts.kernel_calls},
          {"delegate_calls", facts.delegate_calls},
          {"call_ms", nullptr},
          {"load_ms", nullptr}};
}

Json json_of(const CoreMLFacts& facts) {
  Json findings = Json::array();
  for (const auto& [id, severity] : facts.findings)
    findings.push_back({{"id", id}, {"severity", name_of(severity)}});
  return {{"ops", facts.ops},
          {"devices", facts.ops_by_device},
          {"switches", facts.switches},
          {"basis", "predicted"},
          {"findings", findings}};
}

Json coreml_json(const Repair& repair) {
  const CoreMLRepair& coreml = *repair.coreml;
  Json left_alone = Json::array();
  for (const CoreMLRepair::LeftAlone& left : coreml.left_alone)
    left_alone.push_back({{"pass", left.pass}, {"reason", left.reason}, {"ops", left.ops}});
  Json parts = Json::array();
  for (const CoreMLRepair::Part& part : coreml.parts) {
    parts.push_back({{"path", part.path},
                     {"ops", part.ops},
                     {"file_bytes", part.file_bytes},
                     {"inputs", part.inputs},
                     {"outputs", part.outputs}});
  }
  return {{"before", json_of(coreml.before)},
          {"after", json_of(coreml.after)},
          {"checked_regions", coreml.checked_regions},
          {"left_alone", left_alone},
          {"parts", parts},
          {"measure", measuring_commands(repair)}};
}

}  // namespace

std::string repair_json(const Repair& repair) {
  Json passes = Json::array();
  for (const passes::PassResult& pass : repair.passes)
    passes.push_back(
        {{"name", pass.name}, {"count", pass.count}, {"description", pass.description}});
  std::vector<std::string> notes = check_notes(repair.check);
  notes.insert(notes.end(), repair.notes.begin(), repair.notes.end());
  Json fields = {
      {"changed", repair.changed},
      {"unchanged_because", or_null(repair.unchanged_because)},
      {"output", repair.output},
      {"passes", std::move(passes)},
      {"speedup", nullptr},
      {"calls_to_repay_load", nullptr},
      {"needs", {{"runtime", or_null(repair.needs.runtime)}, {"backends", repair.needs.backends}}},
      {"before", json_of(repair.before)},
      {"after", json_of(repair.after)},
      {"notes", notes},
      {"coreml", repair.coreml ? coreml_json(repair) : Json()}};
  move_fields(check_fields(repair.check), fields);
  if (repair.race) {
    fields["speedup"] = repair.race->speedup.median;
    fields["calls_to_repay_load"] = or_null(calls_to_repay_load(*repair.race));
    fields["before"].update(
        {{"call_ms", repair.race->first_ms}, {"load_ms", repair.race->first_load_ms}});
    fields["after"].update(
        {{"call_ms", repair.race->second_ms}, {"load_ms", repair.race->second_load_ms}});
  }
  return json_document(std::move(fields));
}

}  // namespace modelwhy
