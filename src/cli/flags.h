#pragma once

#include "cli/command.h"
#include "tasks/open.h"

// The flags that several commands take.
namespace modelwhy {

constexpr const char* kAnyModel =
    "A .pte, .mlpackage, .mlmodelc, .mlmodel or model.mil, or a zip of a Core ML model";

// What a flag does with its value.
inline auto store(std::string& place) {
  return [&place](const std::string& text) { place = text; };
}
inline auto append(std::vector<std::string>& list) {
  return [&list](const std::string& text) { list.push_back(text); };
}
inline auto set(bool& place, bool value = true) {
  return [&place, value](const std::string&) { place = value; };
}

Flags model_flags(ModelOptions& model, const std::string& help = "An ExecuTorch .pte file");
Flags json_flag(bool& json);
// Takes "NAME=1x3x256x256".
void add_shape(std::string_view flag, const std::string& text, std::map<std::string, Ints>& shapes);
Flags input_flags(ModelOptions& model);
Flags metric_flag(ModelOptions& model);
Flags coreml_flags(ModelOptions& model);
Flags target_flag(ModelOptions& model, const std::string& help);
Flags tick_rate_flag(ModelOptions& model);
Flags evidence_flags(ModelOptions& model);
Flags by_flag(std::string& by);
Flags no_run_flag(ModelOptions& model);
Flags workload_flag(ModelOptions& model);
Flags timing_flags(ModelOptions& model);
Flag timeout_flag(RunOptions& run);
Flag cores_flag(std::string& cores);
// Gives `run` its device.
void connect(RunOptions& run, const std::string& address, const std::string& cores);
Flags device_flags(ModelOptions& model);
// With those three.
Flags run_flags(ModelOptions& model);
// In place of run_flags: settings are lists, and each combination is timed.
Flags sweep_flags(ModelOptions& model);

}  // namespace modelwhy
