#include "device/mac.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/progress.h"
#include "base/zip.h"
#include "device/confinement.h"
#include "device/conversation.h"
#include "device/coreml_inputs.h"
#include "device/local_place.h"
#include "device/npz.h"
#include "formats/coreml/evaluate/whole_program.h"
#include "formats/coreml/read/folder.h"
#include "formats/coreml/read/json.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;
using coreml::Json;
using coreml::MacRun;
using coreml::MacStep;

// For what is not measured: importing coremltools, which imports PyTorch.
constexpr double kPreparingS = 600;
constexpr double kCallsMs = 1500;
constexpr size_t kFewestCalls = 5;
constexpr size_t kMostCalls = 5000;

// A process of python/modelwhy/runners/coreml_runner.py, which describes the requests.
class MacRunner {
 public:
  MacRunner(const RunOptions& run, const Home& home)
      : device_(run.device.get()), conversation_(run.place(), "coreml_runner", &home) {}

  // Returns the version of coremltools.
  std::string start() {
    std::string unconfined;
    const Json reply =
        explaining([&] { return conversation_.start({"start"}, kPreparingS, unconfined); });
    note_confinement(unconfined, false, device_);
    return reading_reply([&] { return short_text_in(reply.at("coremltools")); });
  }

  Json ask(const char* action, Json request = Json::object(), double timeout_s = kPreparingS) {
    const bool is_timed =
        std::string_view(action).starts_with("call") || action == std::string_view("load");
    return explaining([&] {
      return conversation_.ask(
          {.action = action, .fields = std::move(request), .is_timed = is_timed}, timeout_s);
    });
  }

 private:
  Json explaining(const std::function<Reply()>& exchange) {
    try {
      return exchange().fields;
    } catch (const Timeout&) {
      throw;
    } catch (const Conversation::Refusal&) {
      throw;
    } catch (const Error& death) {
      const std::vector<std::string> log = conversation_.log();
      fail("{}{}", death.what(), log.empty() ? "" : ": " + log.back());
    }
  }

  const Device* device_;
  Conversation conversation_;
};

[[noreturn]] void fail_for_python(const RunOptions& run, const Error& error) {
  if (run.device) {
    fail("needs coremltools 8.1 or later on the Mac (MODELWHY_DEVICE_PYTHON names its Python): {}",
         error.what());
  }
  fail("needs coremltools 8.1 or later in {} (MODELWHY_PYTHON names another Python): {}",
       python_for_runners(), error.what());
}

std::optional<std::string> mac_name(const RunOptions& run) {
  try {
    const std::unique_ptr<Home> home = run.place().make_home();
    const Json reply = MacRunner(run, *home).ask("machine");
    if (reply.contains("machine") && reply["machine"].is_string())
      return short_text_in(reply["machine"]);
  } catch (const Error& error) {
    // Elsewhere, a missing Python is beside the point.
    if (run.place().is_mac()) fail_for_python(run, error);
  }
  if (run.device) fail("timing a Core ML model needs a Mac, and {} is none", run.machine());
  return std::nullopt;
}

std::string this_mac(const RunOptions& run) {
  if (const std::optional<std::string> name = mac_name(run)) return *name;
  fail(
      "timing a Core ML model needs a Mac, which --on ssh://HOST can reach; `modelwhy explain` "
      "diagnoses it here, and reads what `modelwhy profile --json` saves on a Mac");
}

// Core ML tells the kinds of model apart by their names.
std::string extension_for(const coreml::Program& program) {
  const bool is_compiled = program.format.find("compiled") != std::string::npos;
  if (fs::is_directory(program.path)) return is_compiled ? ".mlmodelc" : ".mlpackage";
  if (Zip::is_one(Bytes::map_file(program.path))) fail("Core ML loads no zip; unzip it first");
  if (is_compiled) fail("Core ML cannot load this alone; give the .mlmodelc that holds it");
  return ".mlmodel";
}

// Core ML loads only from a path, and the runner can open none outside its home.
std::string copy_into(Home& home, const std::string& name, const std::string& path) {
  if (!fs::is_directory(path)) return home.add(name, Bytes::map_file(path));
  const coreml::Folder folder(path);
  for (const std::string& file : folder.list())
    home.add(fs::path(name) / file, within(file, [&] { return folder.read(file); }));
  return fs::path(home.path()) / name;
}

// The arrays are written into the runner's home.
Json inputs_request(const coreml::Program& program, const std::string& npz_path, Home& home) {
  TempDir scratch;
  const Values arrays = npz_path.empty() ? Values() : coreml_arrays(program, npz_path);
  Json inputs = Json::array();
  for (const coreml::Input& input : coreml::fed_inputs(program)) {
    const size_t position = inputs.size();
    std::string file;
    if (!arrays.empty()) {
      const std::string draft = scratch.new_path(".npy");
      write_npy(draft, arrays[position]);
      file = home.add(fmt::format("{}.npy", position), Bytes::map_file(draft));
    }
    inputs.push_back({{"name", input.name},
                      {"shape", input.shape},
                      {"kind", input.is_image          ? "image"
                               : is_float(input.dtype) ? "float"
                                                       : "int"},
                      {"file", file}});
  }
  const auto has_state = [](const coreml::Stage& stage) {
    return std::ranges::any_of(stage.inputs, &coreml::Input::is_state);
  };
  return {{"inputs", inputs}, {"stateful", std::ranges::any_of(program.stages, has_state)}};
}

// The steps under one setting. Each load has a process of its own, so that the second finds only
// what Core ML has cached, as an app does when it is started again. That cache is in the home that
// the processes share, and goes with it.
class Trial {
 public:
  Trial(const coreml::Program& program, const MacOptions& options, const std::string& units)
      : options_(options),
        progress_("Measuring with compute units " + units),
        home_(options.run.place().make_home()),
        run_{.units = units},
        model_{{"copy", copy_into(*home_, "copy" + extension_for(program), program.path)},
               {"compiled", home_->path() + "/compiled.mlmodelc"},
               {"units", units},
               {"function", program.graph.name},
               {"has_functions", program.functions.size() > 1}},
        inputs_(inputs_request(program, options.npz_path, *home_)) {}

  MacRun measure() {
    if (compile_and_load() && load_and_predict()) plan();
    return run_;
  }

  std::optional<coreml::Problem> load() {
    return compile_and_load() ? std::nullopt : std::optional(run_.problems.back());
  }

 private:
  bool attempt(MacStep step, const std::function<void()>& action) {
    progress_.step(std::string(coreml::kStepIds[static_cast<size_t>(step)]));
    try {
      reading_reply(action);
      return true;
    } catch (const Timeout&) {
      run_.problems.push_back({step, true});
    } catch (const Error& error) {
      run_.problems.push_back({step, false, error.what()});
    }
    return false;
  }

  std::optional<double> timed(MacRunner& runner, const char* action) {
    const Json reply = runner.ask(action, model_, options_.run.timeout_s);
    return reply.at("ms").is_null() ? std::nullopt : std::optional(milliseconds_in(reply["ms"]));
  }

  bool compile_and_load() {
    MacRunner runner(options_.run, *home_);
    runner.start();
    return attempt(MacStep::Compile, [&] { run_.times.compile_ms = timed(runner, "compile"); }) &&
           attempt(MacStep::FirstLoad, [&] { run_.times.first_load_ms = timed(runner, "load"); });
  }

  bool load_and_predict() {
    MacRunner runner(options_.run, *home_);
    runner.start();
    if (!attempt(MacStep::CachedLoad, [&] { run_.times.cached_load_ms = timed(runner, "load"); }))
      return false;
    attempt(MacStep::Predict, [&] { predict(runner); });
    return true;
  }

  void predict(MacRunner& runner) {
    runner.ask("inputs", inputs_, options_.run.timeout_s);
    run_.first_call_ms = timed(runner, "call");
    std::vector<double> calls;
    double spent_ms = 0;
    while (calls.size() < kFewestCalls || (spent_ms < kCallsMs && calls.size() < kMostCalls)) {
      // Short calls go in batches, so that the device does not idle between them.
      const double budget_ms = std::min(kCallsMs / 5, 1000 * options_.run.timeout_s / 10);
      const Json request = {{"budget_ms", budget_ms}, {"most", kMostCalls / 5}};
      const Json reply = runner.ask("calls", request, options_.run.timeout_s);
      for (const double ms : call_times_in(reply.at("ms"), 1, kMostCalls))
        spent_ms += calls.emplace_back(ms);
    }
    run_.times.call_ms = spread_of(calls);
    run_.calls = calls.size();
  }

  void plan() {
    MacRunner runner(options_.run, *home_);
    runner.start();
    attempt(MacStep::Plan, [&] {
      run_.ops =
          coreml::planned_ops_in(runner.ask("plan", model_, options_.run.timeout_s).at("ops"));
    });
  }

  const MacOptions& options_;
  Progress progress_;
  std::unique_ptr<Home> home_;
  MacRun run_;
  Json model_;
  Json inputs_;
};

}  // namespace

coreml::MacProfile measure_on_mac(const coreml::Program& program, const MacOptions& options) {
  return within(program.path, [&] {
    coreml::MacProfile profile{.machine = this_mac(options.run),
                               .coremltools = coremltools_version(options.run),
                               .timeout_s = options.run.timeout_s,
                               .function = program.graph.name};
    // The Neural Engine comes last: its compiler is a service of the system, which may stay busy
    // after a load has been given up.
    for (const std::string units : {"cpu", "cpu-gpu", "cpu-ane", "all"}) {
      if (!options.compute_units.empty() && units != options.compute_units) continue;
      MacRun run = Trial(program, options, units).measure();
      run.times.machine = profile.machine;
      profile.runs.insert(profile.runs.begin(), std::move(run));
    }
    return profile;
  });
}

std::string coremltools_version(const RunOptions& run) {
  try {
    const std::unique_ptr<Home> home = run.place().make_home();
    return MacRunner(run, *home).start();
  } catch (const Error& error) {
    fail_for_python(run, error);
  }
}

bool is_mac(const RunOptions& run) {
  if (!mac_name(run)) return false;
  coremltools_version(run);  // for its message
  return true;
}

std::optional<coreml::Problem> load_on_mac(const coreml::Program& program,
                                           const MacOptions& options) {
  return Trial(program, options, options.compute_units.empty() ? "all" : options.compute_units)
      .load();
}

}  // namespace modelwhy
