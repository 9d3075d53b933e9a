#include "cli/flags.h"

#include <regex>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {
namespace {

void add_shape(const std::string& text, InputOptions& inputs) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex(R"((.+)=(\d{1,9}(x\d{1,9})*))")))
    fail("--shape: '{}' is not like NAME=1x3x256x256", text);
  Ints& shape = inputs.shapes[parts[1]] = {};
  for (const std::string& size : split(parts[2].str(), 'x')) shape.push_back(std::stoll(size));
}

}  // namespace

Flags model_flags(ModelOptions& model, const std::string& help) {
  return {{"MODEL", "", help, store(model.path), true},
          {.name = "--data",
           .value = "FILE",
           .help = "A .ptd file of the model's weights; may be repeated",
           .take = append(model.data_paths),
           .repeated = true},
          {"--method", "NAME", "The method or function to look at (default: the model's own)",
           store(model.method)}};
}

Flags json_flag(bool& json) { return {{"--json", "", "Print the result as JSON", set(json)}}; }

Flags shape_flag(ModelOptions& model) {
  return {{.name = "--shape",
           .value = "NAME=SHAPE",
           .help = "The size of a flexible input, such as image=1x3x256x256 (default: Core ML's "
                   "default, ExecuTorch's largest)",
           .take = [&](const std::string& text) { add_shape(text, model.inputs); },
           .repeated = true}};
}

Flags coreml_flags(ModelOptions& model) {
  return {{.name = "--compute-units",
           .value = "UNITS",
           .help = "What Core ML may use: all, cpu-ane, cpu-gpu or cpu (default: all, or what the "
                   "file says)",
           .take = store(model.compute_units),
           .choices = {"all", "cpu-ane", "cpu-gpu", "cpu"}},
          {"--rates", "FILE", "A table of Core ML's estimates to use in place of the M4's",
           store(model.rates_path)}};
}

Flags evidence_flags(ModelOptions& model) {
  return {{.name = "EVIDENCE",
           .help = "Core ML plans or reports that a Mac recorded; they serve without a model too",
           .take = append(model.more_paths),
           .repeated = true}};
}

Flags by_flag(std::string& by) {
  return {{.name = "--by",
           .value = "KEY",
           .help = "Give totals by type or by device",
           .take = store(by),
           .choices = {"type", "device"}}};
}

Flags no_run_flag(ModelOptions& model) {
  return {
      {"--no-run", "", "Do not run the model; rank by predicted cost", set(model.may_run, false)}};
}

Flags timing_flags(ModelOptions& model) { return no_run_flag(model); }

Flags run_flags(ModelOptions& model) {
  constexpr int kMostThreads = 63;  // ExecuTorch's own limit
  Flag shape = shape_flag(model)[0];
  shape.excludes = "--inputs";
  return {{"--inputs", "FILE", "Inputs saved with numpy.savez, in order (default: made up)",
           store(model.inputs.npz_path)},
          shape,
          {.name = "--threads",
           .value = "N",
           .help = "Threads to run on (default: all usable cores)",
           .take = [&](const std::string& text) { model.run.threads = std::stoi(text); },
           .whole_range = {{1, kMostThreads}}},
          {.name = "--timeout",
           .value = "SECONDS",
           .help = "How long one load or call may take (default: 300)",
           .take = [&](const std::string& text) { model.run.timeout_s = std::stod(text); },
           .range = {{1e-6, 1e6}}}};
}

}  // namespace modelwhy
