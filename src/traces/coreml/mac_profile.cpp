// What `profile --json` saves of a Core ML model. Later releases must still read it.
// docs/json.md lists its fields; these are read:
//
//   {"schema": 1, "model": {"format": "Core ML package (ML Program)", "method": "main"},
//    "machine": "Apple M4, macOS 15.3", "coremltools": "9.0", "timeout_s": 300,
//    "runs": [{"compute_units": "all", "compile_ms": 80, "load_ms": 900, "cached_load_ms": 20,
//              "first_call_ms": 3, "call_ms": {"median": 1, "low": 1, "high": 2}, "calls": 500,
//              "problems": [{"step": "plan", "timed_out": true, "message": null}],
//              "ops": [{"type": "conv", "name": "y", "device": "ane", "supported": ["ane", "cpu"],
//                       "share": 0.25}]}],
//    "ops": [{"type": "conv", "name": "y"}],
//    "other_methods": [{"model": ..., "runs": ..., "ops": ...}]}
//
// The first release wrote no other_methods.

#include "traces/coreml/mac_profile.h"

#include <algorithm>

#include "base/text.h"
#include "formats/coreml/op_types.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/json.h"
#include "traces/checked_json.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

std::string text_in(const Json& object, const char* key) {
  const Json text = object.value(key, Json());
  return text.is_null() ? "" : text.get<std::string>();
}

std::optional<double> amount_in(const Json& object, const char* key) {
  const Json amount = object.value(key, Json());
  return amount.is_null() ? std::nullopt : std::optional(checked_cost(amount));
}

Device device_named(const std::string& id) {
  const auto* device = std::ranges::find(kDevices, id, id_of);
  if (device == kDevices.end()) fail("the device '{}' is not ane, gpu or cpu", id);
  return *device;
}

Problem problem_in(const Json& problem) {
  const std::string id = problem.at("step");
  const auto* step = std::ranges::find(kStepIds, id);
  if (step == kStepIds.end()) fail("'{}' is not a step of a profile", id);
  return {static_cast<MacStep>(step - kStepIds.begin()), problem.at("timed_out"),
          text_in(problem, "message")};
}

MacRun run_in(const Json& saved, const std::string& machine) {
  MacRun run{.units = saved.at("compute_units"),
             .first_call_ms = amount_in(saved, "first_call_ms"),
             .calls = count_in(saved.at("calls")),
             .ops = planned_ops_in(saved.at("ops"))};
  // Apart, because GCC 12 destroys a nested aggregate twice if a later member throws.
  run.times = {machine, amount_in(saved, "compile_ms"), amount_in(saved, "load_ms"),
               amount_in(saved, "cached_load_ms")};
  if (!compute_units(run.units)) fail("'{}' is not a setting of the compute units", run.units);
  if (const Json& calls = saved.at("call_ms"); !calls.is_null()) {
    run.times.call_ms = {checked_cost(calls.at("median")), checked_cost(calls.at("low")),
                         checked_cost(calls.at("high"))};
  }
  for (const Json& problem : saved.at("problems")) run.problems.push_back(problem_in(problem));
  return run;
}

// `part` is `saved`, or one of its other methods.
MacProfile profile_in(const Json& saved, const Json& part) {
  MacProfile profile{.machine = saved.at("machine"),
                     .coremltools = saved.at("coremltools"),
                     .timeout_s = checked_cost(saved.at("timeout_s")),
                     .function = text_in(part.at("model"), "method")};
  for (const Json& run : part.at("runs")) {
    profile.runs.push_back(within(fmt::format("runs[{}]", profile.runs.size()), [&] {
      return reading_json([&] { return run_in(run, profile.machine); });
    }));
  }
  if (profile.runs.empty()) fail("holds no runs");
  return profile;
}

}  // namespace

const MacRun& MacProfile::run_with(const std::string& units) const {
  std::vector<std::string> measured;
  for (const MacRun& run : runs) {
    if (units.empty() || run.units == units) return run;
    measured.push_back(run.units);
  }
  fail("was not measured with --compute-units {}; it has {}", units, join(measured, ", "));
}

std::vector<RecordedOp> planned_ops_in(const Json& list) {
  std::vector<RecordedOp> ops;
  for (const Json& entry : list) {
    RecordedOp& op =
        ops.emplace_back(RecordedOp{.type = std::string(without_opset(text_in(entry, "type"))),
                                    .name = text_in(entry, "name"),
                                    .share = amount_in(entry, "share")});
    if (entry.at("device").is_null()) continue;
    op.device = device_named(entry["device"]);
    DeviceSet& supported = op.supported.emplace();
    for (const Json& device : entry.at("supported")) supported[device_named(device)] = true;
  }
  return ops;
}

void choose_run(Record& record, const std::string& units) {
  if (!record.mac) return;
  const MacRun run = within(record.path, [&] { return record.mac->run_with(units); });
  record.units = compute_units(run.units);
  record.times = run.times;
  record.times->machine += " with " + run.units;
  if (!run.ops.empty()) record.ops = run.ops;
}

Record read_mac_profile(std::string_view text, const std::string& function) {
  return read_shallow_json(text, [&](const Json& saved) {
    if (saved.at("schema") != 1) fail("was saved by a newer modelwhy");
    if (!text_in(saved.at("model"), "format").starts_with("Core ML"))
      fail("is not a profile of a Core ML model");
    std::vector<const Json*> parts = {&saved};
    if (saved.contains("other_methods")) {
      require_within_limit(saved["other_methods"].size(), kLongestList, "functions");
      for (const Json& other : saved["other_methods"]) parts.push_back(&other);
    }
    Record record{.format = "Core ML profile"};
    for (const Json* part : parts) record.functions.push_back(text_in(part->at("model"), "method"));
    record.function = function.empty() ? record.functions[0] : function;
    const auto found = std::ranges::find(record.functions, record.function);
    if (found == record.functions.end())
      fail("is a profile of the function '{}', not '{}'", join(record.functions, "' and '"),
           function);
    const Json& part = *parts[found - record.functions.begin()];
    record.mac = std::make_shared<MacProfile>(profile_in(saved, part));
    // Until a run with a plan is chosen, the ops are on no device.
    for (const Json& op : part.at("ops"))
      record.ops.push_back({.type = op.at("type"), .name = text_in(op, "name")});
    return record;
  });
}

}  // namespace modelwhy::coreml
