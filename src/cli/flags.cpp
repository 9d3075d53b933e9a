#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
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

int runtime_minor(const std::string& text) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex(R"(1\.(\d{1,3})(\.\d+)?)")))
    fail("--runtime: '{}' is not an ExecuTorch release from 1.0 on", text);
  return std::stoi(parts[1]);
}

// A flag that may be repeated, and takes one value each time.
CLI::Option* add_repeated(CLI::App& command, const std::string& name,
                          const std::function<void(const std::string&)>& take,
                          const std::string& help) {
  return command.add_option(name, help)
      ->each(take)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

CLI::App& add_model_command(CLI::App& app, Invocation& call, const std::string& name,
                            const std::string& help, const std::string& example,
                            const std::string& model_help = "An ExecuTorch .pte file") {
  CLI::App& command = *app.add_subcommand(name, help)->footer("Example: " + example);
  command.add_option("MODEL", call.model.path, model_help)->required();
  add_repeated(
      command, "--data", [&](const std::string& path) { call.model.data_paths.push_back(path); },
      "A .ptd file of the model's weights; may be repeated")
      ->type_name("FILE");
  command
      .add_option("--method", call.model.method,
                  "The method or function to look at (default: the model's own)")
      ->type_name("NAME");
  command.add_flag("--json", call.json, "Print the result as JSON");
  return command;
}

CLI::Option* add_shape_flag(CLI::App& command, ModelOptions& model) {
  return add_repeated(
             command, "--shape", [&](const std::string& text) { add_shape(text, model.inputs); },
             "The size of a flexible input, such as image=1x3x256x256 (default: Core ML's default, "
             "ExecuTorch's largest)")
      ->type_name("NAME=SHAPE");
}

void add_coreml_flags(CLI::App& command, ModelOptions& model) {
  command
      .add_option("--compute-units", model.compute_units,
                  "What Core ML may use: all, cpu-ane, cpu-gpu or cpu (default: all, or what the "
                  "file says)")
      ->check(CLI::IsMember({"all", "cpu-ane", "cpu-gpu", "cpu"}).description(""))
      ->type_name("UNITS");
  command
      .add_option("--rates", model.rates_path,
                  "A table of Core ML's estimates to use in place of the M4's")
      ->type_name("FILE");
}

void add_evidence(CLI::App& command, ModelOptions& model) {
  command.add_option(
      "EVIDENCE", model.more_paths,
      "Core ML plans or reports that a Mac recorded; they serve without a model too");
  add_coreml_flags(command, model);
}

void add_run_flags(CLI::App& command, ModelOptions& model) {
  constexpr int kMostThreads = 63;  // ExecuTorch's own limit
  CLI::Option* inputs =
      command
          .add_option("--inputs", model.inputs.npz_path,
                      "Inputs saved with numpy.savez, in order (default: made up)")
          ->type_name("FILE");
  add_shape_flag(command, model)->excludes(inputs);
  command
      .add_option("--threads", model.run.threads, "Threads to run on (default: all usable cores)")
      ->check(CLI::Range(1, kMostThreads).description(""))
      ->type_name("N");
  command
      .add_option("--timeout", model.run.timeout_s,
                  "How long one load or call may take (default: 300)")
      ->check(CLI::Range(1e-6, 1e6).description(""))
      ->type_name("SECONDS");
}

void add_fix_flags(CLI::App& command, FixOptions& fix) {
  std::vector<std::string> skippable = passes::pass_names();
  skippable.emplace_back("all");
  command.add_option("-o,--output", fix.output, "The file to write")->required()->type_name("OUT");
  add_repeated(
      command, "--allow",
      [&](const std::string& what) {
        (what == "int8" ? fix.passes.allow_int8 : fix.embed_data) = true;
      },
      "int8: quantize large products, which changes results; embed-data: move .ptd weights into "
      "the file")
      ->delimiter(',')
      ->check(CLI::IsMember({"int8", "embed-data"}).description(""))
      ->type_name("WHAT");
  add_repeated(
      command, "--skip", [&](const std::string& pass) { fix.passes.skip.insert(pass); },
      "Leave out a pass, or all; may be repeated")
      ->delimiter(',')
      ->check(CLI::IsMember(skippable).description(""))
      ->type_name("PASS");
  command.add_option("--runtime", "The oldest ExecuTorch that must run the result (default: 1.0)")
      ->each([&](const std::string& text) { fix.passes.runtime_minor = runtime_minor(text); })
      ->type_name("X.Y");
  command
      .add_option("--tolerance", fix.tolerance,
                  "The largest error allowed, as a share of an output's largest value")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->type_name("SHARE");
  command.add_flag_callback(
      "--no-time", [&] { fix.time = false; }, "Check the outputs, but do not time the two files");
  command.add_flag("--force", fix.force, "Write the rebuilt file even if it is no faster");
}

void add_commands(CLI::App& app, Invocation& call) {
  const std::string any_model =
      "A .pte, .mlpackage, .mlmodelc, .mlmodel or model.mil, or a zip of a Core ML model";
  CLI::App& explain =
      add_model_command(app, call, "explain", "Say why a model is slow (the default command)",
                        "modelwhy model.pte", any_model);
  add_evidence(explain, call.model);
  explain.add_flag("--no-run", call.no_run, "Do not run the model; rank by predicted cost");
  add_run_flags(explain, call.model);

  CLI::App& fix = add_model_command(app, call, "fix", "Write a faster file with the same outputs",
                                    "modelwhy fix model.pte -o model.fast.pte");
  add_fix_flags(fix, call.fix);
  add_run_flags(fix, call.model);

  CLI::App& ops = add_model_command(app, call, "ops",
                                    "List each op: where it runs, at what cost, and why there",
                                    "modelwhy ops model.mlpackage --by type", any_model);
  ops.add_option("--by", call.by, "Give totals by type or by device")
      ->check(CLI::IsMember({"type", "device"}).description(""))
      ->type_name("KEY");
  add_evidence(ops, call.model);
  add_shape_flag(ops, call.model);

  CLI::App& compare = add_model_command(app, call, "compare", "Say what differs between two models",
                                        "modelwhy compare float.pte int8.pte",
                                        "A: any model, or a Core ML plan or report");
  compare.add_option("OTHER", call.other_path, "B: another")->required();
  add_coreml_flags(compare, call.model);
  add_shape_flag(compare, call.model);

  add_run_flags(add_model_command(app, call, "profile",
                                  "Time the load, the first call, later calls and each op",
                                  "modelwhy profile model.pte --threads 4"),
                call.model);

  CLI::App& rules = *app.add_subcommand("rules", "Say what a finding means")
                         ->footer("Example: modelwhy rules constant-work");
  rules.add_option("ID", call.rule, "A finding's id (default: list them all)");
  rules.add_flag("--json", call.json, "Print the result as JSON");
  rules.add_flag("--markdown", call.markdown, "Print the manual's page");
}

}  // namespace

std::optional<Invocation> parse_flags(int argc, char** argv) {
  Invocation call;
  CLI::App app("Says why an on-device model is slow, and writes a faster one.", "modelwhy");
  app.set_version_flag("--version",
                       "modelwhy " MODELWHY_VERSION " (ExecuTorch " EXECUTORCH_VERSION ")");
  app.footer("Example: modelwhy model.pte");
  app.require_subcommand(1);
  add_commands(app, call);

  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) words = {"--help"};
  const auto is_first = [&](const CLI::App* command) { return command->get_name() == words[0]; };
  if (app.get_subcommands(is_first).empty() && app.get_option_no_throw(words[0]) == nullptr)
    words.insert(words.begin(), "explain");
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    fail("{}; see --help", error.what());
  }
  call.command = app.get_subcommands().at(0)->get_name();
  return call;
}

}  // namespace modelwhy
