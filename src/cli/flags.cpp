#include "cli/flags.h"

#include <algorithm>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "cost/coreml/chip.h"
#include "target/target.h"

namespace modelwhy {
namespace {

size_t count_of_calls(const std::string& text) {
  if (!std::regex_match(text, std::regex(R"(0*[1-9]\d{0,8})")))
    fail("--calls: '{}' is not a whole number from 1 to 999999999", text);
  return std::stoul(text);
}

void add_calls(const std::string& text, Workload& workload) {
  const size_t sign = text.rfind('=');
  if (sign == std::string::npos) fail("--calls: '{}' is not like encoder=1,decoder=20", text);
  workload.source = Workload::Source::Given;
  if (!workload.calls.emplace(text.substr(0, sign), count_of_calls(text.substr(sign + 1))).second)
    fail("--calls names '{}' twice", text.substr(0, sign));
}

double wall_ms(const std::string& text) {
  static const std::map<std::string, double> kUnits = {
      {"us", 1e-3}, {"ms", 1}, {"s", 1e3}, {"min", 6e4}};
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex(R"((\d{1,9}(\.\d{1,9})?) ?(us|ms|s|min))")) ||
      std::stod(parts[1]) == 0)
    fail("--wall: '{}' is not a time with its unit, like 3.5s, 120ms or 2min", text);
  return std::stod(parts[1]) * kUnits.at(parts[3]);
}

// The first value of a field replaces its default. Each later one adds a copy of the settings.
template <typename T>
auto vary(ModelOptions& model, T Setting::*field, T (*parse)(const std::string&)) {
  return [&model, field, parse, is_first = true](const std::string& text) mutable {
    std::vector<Setting>& settings = model.settings;
    if (settings.empty()) settings.emplace_back();
    const T first = settings[0].*field;
    for (size_t i = 0, count = settings.size(); i < count; ++i) {
      if (settings[i].*field != first) continue;
      if (!is_first) settings.push_back(settings[i]);
      settings[is_first ? i : settings.size() - 1].*field = parse(text);
    }
    is_first = false;
    model.run.threads = settings[0].threads;
    model.run.map_file = settings[0].is_mapped;
    model.run.cache_weights = settings[0].caches_weights;
  };
}

}  // namespace

Flags model_flags(ModelOptions& model, const std::string& help) {
  return {{"MODEL", "", help, store(model.path), true},
          {.name = "--data",
           .value = "FILE",
           .help = "A .ptd file of the model's weights; may be repeated",
           .take = append(model.data_paths),
           .repeated = true},
          {"--method", "NAME", "The one method or function to look at (default: all)",
           store(model.method)}};
}

Flags json_flag(bool& json) { return {{"--json", "", "Print the result as JSON", set(json)}}; }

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

Flags target_flag(ModelOptions& model, const std::string& help) {
  return {{.name = "--target",
           .value = "NAME",
           .help = fmt::format("{}: for a .pte {}, or a table of your own; for Core ML {}", help,
                               join(target_names(), ", "), join(coreml::chip_names(), ", ")),
           .take =
               [&](const std::string& text) {
                 const bool is_chip = std::ranges::count(coreml::chip_names(), text) > 0;
                 (is_chip ? model.chip : model.target) = text;
                 load_target(model.target);
               },
           .suggestions =
               [] {
                 std::vector<std::string> names = target_names();
                 std::ranges::copy(coreml::chip_names(), std::back_inserter(names));
                 return names;
               }}};
}

Flags tick_rate_flag(ModelOptions& model) {
  return {{.name = "--tick-rate",
           .value = "HZ",
           .help = "The ticks per second of the clock in an ETDump (default: 1e9, as on phones)",
           .take = [&](const std::string& text) { model.ticks_per_second = std::stod(text); },
           .range = {{1.0, 1e15}}}};
}

Flags evidence_flags(ModelOptions& model) {
  return {{.name = "EVIDENCE",
           .help = "An ETDump, Inspector table, ETRecord, saved profile, Core ML plan or report, "
                   "or sampled stacks; most serve without a model too",
           .take = append(model.more_paths),
           .repeated = true},
          tick_rate_flag(model)[0]};
}

Flags by_flag(std::string& by) {
  return {{.name = "--by",
           .value = "KEY",
           .help = "Give totals by type, module or device",
           .take = store(by),
           .choices = {"type", "module", "device"}}};
}

Flags no_run_flag(ModelOptions& model) {
  return {
      {"--no-run", "", "Do not run the model; rank by predicted cost", set(model.may_run, false)}};
}

Flags workload_flag(ModelOptions& model) {
  return {{.name = "--calls",
           .value = "METHOD=N",
           .help = "How often each method is called, such as encoder=1,decoder=20 (default: as "
                   "recorded, or once each)",
           .take = [&](const std::string& text) { add_calls(text, model.workload); },
           .is_list = true}};
}

Flags timing_flags(ModelOptions& model) {
  Flag calls = workload_flag(model)[0];
  calls.help += "; a number alone is how many calls --wall covers";
  calls.take = [&model, by_method = calls.take](const std::string& text) {
    if (text.find('=') != std::string::npos) {
      by_method(text);
    } else {
      model.wall.calls = count_of_calls(text);
    }
    if (model.wall.calls && model.workload.is_known())
      fail("--calls: give one number, or a number for each method, and not both");
  };
  return {no_run_flag(model)[0],
          {"--wall", "TIME",
           "A time that you measured, such as 3.5s, to split into load, calls and the rest",
           [&](const std::string& text) { model.wall.ms = wall_ms(text); }},
          calls};
}

Flags run_flags(ModelOptions& model) {
  constexpr int kMostThreads = 63;  // ExecuTorch's own limit
  Flags flags = input_flags(model);
  flags.insert(
      flags.end(),
      {{.name = "--threads",
        .value = "N",
        .help = "Threads to run on (default: all usable cores)",
        .take = [&](const std::string& text) { model.run.threads = std::stoi(text); },
        .whole_range = {{1, kMostThreads}}},
       timeout_flag(model.run),
       {.name = "--runner",
        .value = "WHICH",
        .help = "bundled, or python for your own executorch package (default: python only for "
                "custom ops)",
        .take = store(model.runner),
        .choices = {"bundled", "python"}}});
  std::ranges::move(device_flags(model), std::back_inserter(flags));
  return flags;
}

Flags sweep_flags(ModelOptions& model) {
  Flags flags = run_flags(model);
  Flag& threads = *std::ranges::find(flags, "--threads", &Flag::name);
  threads.help += "; a list such as 1,2,4 times each";
  threads.is_list = true;
  threads.take =
      vary<int>(model, &Setting::threads, [](const std::string& text) { return std::stoi(text); });
  flags.push_back({.name = "--load",
                   .value = "MODE",
                   .help = "read or map the file; read,map times both (default: read)",
                   .take = vary<bool>(model, &Setting::is_mapped,
                                      [](const std::string& text) { return text == "map"; }),
                   .is_list = true,
                   .choices = {"read", "map"}});
  flags.push_back(
      {.name = "--weight-cache",
       .value = "STATE",
       .help =
           "XNNPACK's cache of packed weights: off or on; off,on times both (default: off, but on "
           "for Android and Macs under --on)",
       .take = vary<bool>(model, &Setting::caches_weights,
                          [](const std::string& text) { return text == "on"; }),
       .is_list = true,
       .choices = {"off", "on"}});
  flags.back().take = [&model, take = flags.back().take](const std::string& text) {
    model.has_given_cache = true;
    take(text);
  };
  return flags;
}

}  // namespace modelwhy
