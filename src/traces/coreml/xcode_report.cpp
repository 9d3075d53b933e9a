// The report.json in an .mlperf, which Xcode's performance report writes. Times are in seconds.
//
//   {"deviceInfo": {"modelName": "iPhone 16 Pro", "osNameAndVersionWithoutBuildNumber": "iOS 26"},
//    "computeUnit": 2,
//    "deviceResults": {"compile": {"samples": [0.07]}, "load": {...}, "predict": {...},
//      "perfRunConfig": {"loadCount": 3},
//      "modelStructure": {"program": {"_0": {"functions": {"main": {"block": {"operations": [
//        {"operatorName": "ios17.conv", "outputs": [{"name": "y"}], "blocks": [],
//         "cost": {"weight": 0.001}, "deviceUsage": {...}}]}}}}}}}}
//
// deviceInfo also holds the serial number, the identifier and the owner's name for the device.
// They are never read.

#include <algorithm>
#include <map>

#include "formats/coreml/op_types.h"
#include "traces/checked_json.h"
#include "traces/coreml/device_usage.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

void add_block(const Json& block, std::vector<RecordedOp>& ops) {
  for (const Json& operation : block.at("operations")) {
    RecordedOp op{.type =
                      std::string(without_opset(operation.at("operatorName").get<std::string>()))};
    if (op.type == "const") continue;
    if (!operation.at("outputs").empty()) op.name = operation["outputs"].at(0).at("name");
    if (const Json cost = operation.value("cost", Json()); !cost.is_null())
      op.share = checked_cost(cost.at("weight"));
    read_device_usage(operation, op);
    ops.push_back(std::move(op));
    if (!operation.contains("blocks")) continue;
    for (const Json& inner : operation["blocks"]) add_block(inner, ops);
  }
}

void read_structure(const Json& structure, const std::string& function, Record& record) {
  if (structure.contains("neuralNetwork")) {
    for (const Json& layer : structure["neuralNetwork"].at("_0").at("layers"))
      read_device_usage(layer, record.ops.emplace_back(RecordedOp{.name = layer.at("name")}));
    return;
  }
  if (!structure.contains("program"))
    fail("modelStructure is not an ML Program or a NeuralNetwork");
  std::map<std::string, std::vector<RecordedOp>> functions;
  for (const auto& item : structure["program"].at("_0").at("functions").items())
    add_block(item.value().at("block"), functions[item.key()]);
  // The structure also lists the functions that were not loaded, and so not planned.
  const auto is_planned = [](const auto& entry) {
    return std::ranges::any_of(entry.second,
                               [](const RecordedOp& op) { return op.device.has_value(); });
  };
  const bool has_plan = std::ranges::any_of(functions, is_planned);
  for (const auto& entry : functions) {
    if (!has_plan || is_planned(entry)) record.functions.push_back(entry.first);
  }
  record.function = choose_function(record.functions, function);
  record.ops = std::move(functions[record.function]);
}

std::vector<double> samples_ms(const Json& results, const char* phase) {
  std::vector<double> samples;
  if (!results.contains(phase)) return samples;
  for (const Json& seconds : results[phase].at("samples"))
    samples.push_back(1000 * checked_cost(seconds));
  return samples;
}

std::optional<double> median_of(const std::vector<double>& samples) {
  return samples.empty() ? std::nullopt : std::optional(spread_of(samples).median);
}

// The first load of each group is cold.
DeviceTimes times_in(const Json& report) {
  const Json& results = report.at("deviceResults");
  const Json info = report.value("deviceInfo", Json::object());
  const std::vector<double> loads = samples_ms(results, "load");
  const Json config = results.value("perfRunConfig", Json::object());
  const size_t group = std::max<size_t>(count_in(config.value("loadCount", Json(loads.size()))), 1);
  std::vector<double> cold;
  std::vector<double> cached;
  for (size_t i = 0; i < loads.size(); ++i) (i % group == 0 ? cold : cached).push_back(loads[i]);
  DeviceTimes times{.machine = info.value("modelName", "an Apple device"),
                    .compile_ms = median_of(samples_ms(results, "compile")),
                    .first_load_ms = median_of(cold),
                    .cached_load_ms = median_of(cached)};
  const std::string system = info.value("osNameAndVersionWithoutBuildNumber", "");
  if (!system.empty()) times.machine += ", " + system;
  if (const std::vector<double> calls = samples_ms(results, "predict"); !calls.empty())
    times.call_ms = spread_of(calls);
  return times;
}

std::optional<DeviceSet> units_in(const Json& report) {
  constexpr std::array<std::string_view, 4> kMLComputeUnits = {"cpu", "cpu-gpu", "all", "cpu-ane"};
  const size_t code = count_in(report.value("computeUnit", Json(kMLComputeUnits.size())));
  return code < kMLComputeUnits.size() ? compute_units(kMLComputeUnits[code]) : std::nullopt;
}

}  // namespace

Record read_xcode_report(std::string_view text, const std::string& function) {
  return read_shallow_json(text, [&](const Json& report) {
    Record record{.format = "Xcode performance report"};
    read_structure(report.at("deviceResults").at("modelStructure"), function, record);
    record.units = units_in(report);
    record.times = times_in(report);
    return record;
  });
}

}  // namespace modelwhy::coreml
