#include "report/json.h"
#include "report/json_parts.h"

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

}  // namespace

std::string repair_json(const Repair& repair) {
  Json passes = Json::array();
  for (const passes::PassResult& pass : repair.passes)
    passes.push_back(
        {{"name", pass.name}, {"count", pass.count}, {"description", pass.description}});
  Json fields = {
      {"changed", repair.changed},
      {"unchanged_because", or_null(repair.unchanged_because)},
      {"output", repair.output},
      {"passes", std::move(passes)},
      {"speedup", nullptr},
      {"calls_to_repay_load", nullptr},
      {"max_error", or_null(repair.max_error)},
      {"tolerance", repair.tolerance},
      {"checked_calls", repair.checked_calls},
      {"checked_whole", repair.checked_whole},
      {"needs", {{"runtime", repair.needs.runtime}, {"backends", repair.needs.backends}}},
      {"before", json_of(repair.before)},
      {"after", json_of(repair.after)},
      {"notes", repair.notes}};
  if (repair.race) {
    fields["speedup"] = repair.race->speedup.median;
    fields["calls_to_repay_load"] = or_null(calls_to_repay_load(*repair.race));
    fields["before"].update(
        {{"call_ms", repair.race->first_ms}, {"load_ms", repair.race->first_load_ms}});
    fields["after"].update(
        {{"call_ms", repair.race->second_ms}, {"load_ms", repair.race->second_load_ms}});
  }
  return json_document(fields);
}

}  // namespace modelwhy
