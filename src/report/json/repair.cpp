#include "report/describe/repair_words.h"
#include "report/json/json.h"
#include "report/json/measurement.h"
#include "report/json/outputs.h"
#include "report/json/parts.h"

namespace modelwhy {
namespace {

// The fields of `before` or `after` that are measured.
Json measured_side(const Repair::Method& method, bool is_after) {
  Json side = {{"call_ms", nullptr}, {"load_ms", nullptr}, {"peak_bytes", nullptr}};
  if (const auto& timing = method.timing) {
    side["call_ms"] = timing->entries[is_after ? 1 : 0].call_ms;
    side["load_ms"] = timing->entries[is_after ? 1 : 0].load_ms;
  }
  if (method.peak) side["peak_bytes"] = is_after ? method.peak->after : method.peak->before;
  side["generation"] = generation_json(method.generation, is_after ? 1 : 0);
  return side;
}

Json json_of(const FileFacts& facts, const Repair::Method& method, bool is_after) {
  Json side = {{"file_bytes", facts.file_bytes},
               {"planned_bytes", facts.planned_bytes},
               {"kernel_calls", facts.kernel_calls},
               {"delegate_calls", facts.delegate_calls}};
  side.update(measured_side(method, is_after));
  return side;
}

// `speedup` and `interval`.
Json speedup_json(const TimeChange& change) {
  if (!change.interval) return {{"speedup", nullptr}, {"interval", nullptr}};
  const Ratio speedup = change.interval->inverse();
  return {{"speedup", speedup.value}, {"interval", {{"low", speedup.low}, {"high", speedup.high}}}};
}

Json speedup_json(const Repair::Method& method) {
  return speedup_json(method.timing ? method.timing->change() : TimeChange());
}

Json total_gain_json(const TimeChange& total) {
  if (!total.call_ms) return {};
  Json fields = speedup_json(total);
  fields["total_ms"] = {{"before", total.call_ms->at(0)}, {"after", total.call_ms->at(1)}};
  return fields;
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

Json trial_json(const CoreMLRepair::Trial& trial) {
  const auto time = [&](double ms) { return trial.problem.empty() ? Json(ms) : Json(); };
  return {{"passes", trial.passes},
          {"compute_units", trial.units},
          {"first_load_ms", time(trial.first_load_ms)},
          {"cached_load_ms", time(trial.cached_load_ms)},
          {"call_ms", time(trial.call_ms)},
          {"problem", or_null(trial.problem)},
          {"kept", trial.is_kept}};
}

Json coreml_json(const Repair& repair) {
  const CoreMLRepair& coreml = *repair.coreml;
  Json left_alone = Json::array();
  for (const CoreMLRepair::LeftAlone& left : coreml.left_alone)
    left_alone.push_back({{"pass", left.pass}, {"reason", left.reason}, {"ops", left.ops}});
  Json trials = Json::array();
  for (const CoreMLRepair::Trial& trial : coreml.trials) trials.push_back(trial_json(trial));
  Json uncured = Json::array();
  for (const auto& one : coreml.uncured)
    uncured.push_back({{"method", one.function},
                       {"refusal", one.refusal},
                       {"reason", one.reason},
                       {"ops", one.ops}});
  Json parts = Json::array();
  for (const CoreMLRepair::Part& part : coreml.parts) {
    parts.push_back({{"path", part.path},
                     {"ops", part.ops},
                     {"file_bytes", part.file_bytes},
                     {"inputs", part.inputs},
                     {"outputs", part.outputs}});
  }
  Json others = Json::array();
  for (const CoreMLRepair::Function& other : coreml.other_functions) {
    others.push_back({{"method", other.name},
                      {"before", json_of(other.before)},
                      {"after", json_of(other.after)}});
  }
  return {{"method", or_null(coreml.function)},
          {"before", json_of(coreml.before)},
          {"after", json_of(coreml.after)},
          {"other_methods", others},
          {"checked_regions", coreml.checked_regions},
          {"checked_whole", coreml.is_checked_whole},
          {"left_alone", left_alone},
          {"uncured", uncured},
          {"machine", or_null(coreml.machine)},
          {"trials", trials},
          {"original", coreml.original ? trial_json(*coreml.original) : Json()},
          {"parts", parts},
          {"measure", measuring_commands(repair)}};
}

Json choices_json(const Choices& choices) {
  Json forms = Json::array();
  for (const Choices::Row& row : choices.rows) {
    forms.push_back({{"method", row.method},
                     {"layer", row.layer},
                     {"form", row.form},
                     {"count", row.count},
                     {"added_bytes", row.added_bytes},
                     {"before_ms", row.layer_ms ? Json(row.layer_ms->at(0)) : Json()},
                     {"after_ms", row.layer_ms ? Json(row.layer_ms->at(1)) : Json()}});
  }
  Json gains = Json::array();
  for (const auto& [method, change] : choices.gains) {
    gains.push_back({{"method", method},
                     {"speedup", 1 / change.ratio.value_or(1)},
                     {"interval", speedup_json(change)["interval"]},
                     {"basis", name_of(change.basis)}});
  }
  return {{"by", or_null(choices.by)},
          {"target", or_null(choices.target)},
          {"plan", or_null(choices.plan_path)},
          {"offered", choices.offered},
          {"too_large", choices.too_large},
          {"untimed", choices.untimed},
          {"forms", forms},
          {"gains", gains}};
}

Json precisions_json(const Precisions& precisions) {
  Json methods = Json::array();
  for (const auto& [name, is_made_up, calibration, judged] : precisions.methods)
    methods.push_back({{"name", name},
                       {"made_up", is_made_up},
                       {"calibration_samples", calibration},
                       {"judged_samples", judged}});
  Json layers = Json::array();
  for (const Precisions::Layer& layer : precisions.layers) {
    layers.push_back({{"number", layers.size()},
                      {"method", layer.method},
                      {"op", layer.op},
                      {"description", layer.description},
                      {"precision", name_of(layer.precision)},
                      {"coarsest", name_of(layer.coarsest)},
                      {"pinned", layer.is_pinned},
                      {"snr_db", or_null(layer.snr_db)},
                      {"saved_ms", layer.saved_ms},
                      {"saved_bytes", layer.saved_bytes}});
  }
  return {{"accuracy", accuracy_json(precisions.outputs)},
          {"limits",
           measures_json(precisions.limits.empty() ? precisions.defaults : precisions.limits)},
          {"methods", methods},
          {"layers", layers}};
}

// A program that tests only `max_error` must see what a lossy repair changed.
Json lossy_error_fields(const Precisions& precisions) {
  double largest = 0;
  for (const Accuracy& output : precisions.outputs) {
    if (output.values.contains(Measure::Error))
      largest = std::max(largest, output.values.at(Measure::Error));
  }
  return {{"max_error", largest}, {"tolerance", measures_json(precisions.limits)["max_error"]}};
}

Json memory_fields(const Repair& repair) {
  Json fields = {{"memory", nullptr}, {"bands", Json::array()}, {"bounds", Json::array()}};
  if (const auto& fit = repair.memory) {
    fields["memory"] = {{"limit_bytes", fit->limit_bytes},
                        {"peak_bytes", fit->peak_bytes},
                        {"caller_bytes", fit->caller_bytes},
                        {"basis", name_of(fit->basis)},
                        {"slowdown", fit->slowdown}};
  }
  for (const auto& [method, tensor, axis, ops, bands, rows] : repair.bands) {
    fields["bands"].push_back({{"method", method},
                               {"tensor", tensor},
                               {"axis", axis},
                               {"ops", ops},
                               {"bands", bands},
                               {"rows", rows}});
  }
  for (const auto& [method, what, before, after] : repair.bounds)
    fields["bounds"].push_back(
        {{"method", method}, {"what", what}, {"before", before}, {"after", after}});
  return fields;
}

Json check_fields(const Verification& check) {
  Json unproved = Json::array();
  for (const Verification::Unproved& one : check.unproved)
    unproved.push_back({{"method", one.method}, {"output", one.output}, {"held", one.held}});
  return {{"max_error", or_null(check.max_error)},
          {"tolerance", check.tolerance},
          {"checked_calls", check.calls},
          {"refused_calls", check.refused_calls},
          {"timed_out_calls", check.timed_out_calls},
          {"checked_whole", check.is_whole},
          {"unproved_outputs", unproved}};
}

}  // namespace

std::string repair_json(const Repair& repair) {
  Json passes = Json::array();
  for (const passes::PassResult& pass : repair.passes)
    passes.push_back(
        {{"name", pass.name}, {"count", pass.count}, {"description", pass.description}});
  Json methods = Json::array();
  Repair::Method chosen;
  for (const Repair::Method& method : repair.methods) {
    Json& entry = methods.emplace_back(
        Json{{"name", method.name}, {"calls", repair.workload.calls_of(method.name)}});
    entry.update(speedup_json(method));
    entry["before"] = measured_side(method, false);
    entry["after"] = measured_side(method, true);
    if (repair.is_rebuilt && method.name == repair.main_method) chosen = method;
  }
  Json left_out = Json::array();
  for (const auto& [pass, method, reason, cause, ops] : repair.left_out) {
    left_out.push_back({{"name", pass},
                        {"method", or_null(method)},
                        {"reason", reason},
                        {"cause", cause},
                        {"ops", ops}});
  }
  Json declined = Json::array();
  for (const auto& [method, type, pass, reason, count, share] : repair.declined) {
    declined.push_back({{"method", method},
                        {"op", type},
                        {"count", count},
                        {"share", share},
                        {"name", pass},
                        {"reason", reason}});
  }
  const Json gain = speedup_json(chosen);
  Json fields = {{"changed", repair.changed},
                 {"unchanged_because", or_null(repair.unchanged_because)},
                 {"output", repair.output},
                 {"passes", std::move(passes)},
                 {"left_out", std::move(left_out)},
                 {"declined", std::move(declined)},
                 {"faults", repair.faults},
                 {"methods", std::move(methods)},
                 {"method", or_null(repair.main_method)},
                 {"speedup", gain["speedup"]},
                 {"interval", gain["interval"]},
                 {"workload", total_gain_json(repair.total)},
                 {"calls_to_repay_load",
                  chosen.timing ? or_null(calls_to_repay_load(*chosen.timing)) : Json()},
                 {"unconfined", or_null(repair.unconfined)},
                 {"needs",
                  {{"runtime", or_null(repair.needs.runtime)},
                   {"backends", repair.needs.backends},
                   {"kernels", repair.needs.kernels}}},
                 {"choices", choices_json(repair.choices)},
                 {"lossy", repair.precisions ? precisions_json(*repair.precisions) : Json()},
                 {"before", json_of(repair.before, chosen, false)},
                 {"after", json_of(repair.after, chosen, true)},
                 {"notes", notes_of(repair)},
                 {"coreml", repair.coreml ? coreml_json(repair) : Json()}};
  fields["prefills"] = Json::array();
  for (const auto& [method, step, tokens, serves_text_runner] : repair.prefills)
    fields["prefills"].push_back({{"method", method},
                                  {"step", step},
                                  {"tokens", tokens},
                                  {"serves_text_runner", serves_text_runner}});
  move_fields(memory_fields(repair), fields);
  move_fields(check_fields(repair.check), fields);
  if (repair.precisions) fields.update(lossy_error_fields(*repair.precisions));
  return json_document(std::move(fields));
}

}  // namespace modelwhy
