#include <algorithm>
#include <regex>

#include "base/amounts.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"

namespace modelwhy {
namespace {

int runtime_minor(const std::string& text) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex(R"(1\.(\d{1,3})(\.\d+)?)")))
    fail("--runtime: '{}' is not an ExecuTorch release from 1.0 on", text);
  return std::stoi(parts[1]);
}

passes::Growth growth_from(const std::string& text) {
  if (const std::optional<double> share = share_from(text)) return {.share = *share};
  if (const std::optional<double> bytes = bytes_from(text)) return {.bytes = *bytes};
  fail("--max-growth: '{}' is neither a share like 300% nor a size like 50MB", text);
}

Flag allow_flag(FixOptions& fix) {
  struct Permission {
    std::string name;
    bool* is_given;
    std::string_view admits;
  };
  const std::vector<Permission> permissions = {
      {"int8", &fix.passes.allow_int8, "quantize large matmuls, which changes results"},
      {"kernels", &fix.passes.allow_kernels, "use kernels that the file did not, to skip padding"},
      {"padding", &fix.passes.allow_padding, "give zeros at an output's padded positions"},
      {"embed-data", &fix.passes.embed_data, "move .ptd weights into the file"},
      {"backends", &fix.allow_backends, "use XNNPACK in a file that was made for another backend"},
      {"fp16", &fix.allow_fp16, "make Core ML's fp32 ops fp16, which changes results"},
      {"unmeasured", &fix.allow_unmeasured, "Core ML rewrites whose gain nobody has measured"}};
  Flag flag{.name = "--allow",
            .value = "WHAT",
            .take =
                [permissions](const std::string& name) {
                  *std::ranges::find(permissions, name, &Permission::name)->is_given = true;
                },
            .is_list = true};
  for (const Permission& permission : permissions) {
    flag.help +=
        fmt::format("{}{}: {}", flag.help.empty() ? "" : "; ", permission.name, permission.admits);
    flag.choices.push_back(permission.name);
  }
  return flag;
}

Flags repair_flags(FixOptions& fix) {
  return {
      {"-o,--output", "OUT", "The file or package to write", store(fix.output), true},
      allow_flag(fix),
      {"--max-growth", "AMOUNT",
       "How much the file and its peak memory may grow, like 300% or 50MB (default: 25% or 4 MB "
       "of the file, 5% or 2 MB of the peak)",
       [&](const std::string& text) { fix.max_growth = growth_from(text); }},
      {.name = "--split",
       .value = "N",
       .help = "Cut a Core ML model into N packages, in the folder OUT",
       .take = [&](const std::string& text) { fix.parts = std::stoul(text); },
       .whole_range = {{2, 1000}}},
      {.name = "--skip",
       .value = "PASS",
       .help = "Leave out a pass, or all; may be repeated",
       .take = [&](const std::string& pass) { fix.passes.skip.passes.insert(pass); },
       .is_list = true,
       .suggestions = skippable_passes},
      {"--runtime", "X.Y", "The oldest ExecuTorch that must run the result (default: 1.0)",
       [&](const std::string& text) { fix.passes.runtime_minor = runtime_minor(text); }},
      {.name = "--tolerance",
       .value = "SHARE",
       .help = "The largest error allowed, as a share of an element or of its output's usual size",
       .take = [&](const std::string& text) { fix.tolerance = std::stod(text); },
       .range = {{0.0, 1e6}}},
      {"--no-time", "", "Check the outputs, but do not time the two files", set(fix.time, false)},
      {"--force", "", "Write the rebuilt file even if it is no faster", set(fix.force)}};
}

Flags choice_flags(ModelOptions& model, FixOptions& fix) {
  Flag target = target_flag(
      model, "Give layers the forms that are predicted to be fastest on a processor")[0];
  target.excludes = "--tune";
  return {{"--tune", "", "Time the forms that each layer could take, and keep the fastest",
           set(fix.tune)},
          {.name = "--tune-time",
           .value = "SECONDS",
           .help = "Tune for about this long at most (default: 90)",
           .take =
               [&](const std::string& text) {
                 fix.tune_seconds = std::stod(text);
                 fix.tune = true;
               },
           .range = {{0.0, 1e6}}},
          target,
          {"--plan", "FILE",
           "With --tune or --target, save the chosen forms here; alone, take them from here",
           store(fix.plan_path)}};
}

class FixCommand : public Command {
 public:
  Help help() const override {
    return {"fix", "Write a faster file with the same outputs",
            "modelwhy fix model.pte -o model.fast.pte"};
  }

  std::vector<Flags> flags() override {
    return {
        model_flags(model_),        output_.flags(),       reports_.flag(),   repair_flags(fix_),
        choice_flags(model_, fix_), workload_flag(model_), run_flags(model_), coreml_flags(model_)};
  }

  std::string run() override {
    if (fix_.tune && !model_.target.empty()) fail("--tune-time excludes --target; see --help");
    Inputs files = files_of(model_);
    files.push_back(fix_.output);
    if (!fix_.plan_path.empty()) files.push_back(fix_.plan_path);
    const Repair result = reports_.of(
        files, [&] { return fix(model_, fix_); },
        [&](const Repair& repair) { return describe_with_files(repair, model_); });
    return output_.of([&] { return repair_json(result); },
                      [&] { return describe(result, model_); });
  }

 private:
  ModelOptions model_;
  FixOptions fix_;
  Output output_;
  ReportFiles reports_{"fix"};
};

}  // namespace

std::unique_ptr<Command> fix_command() { return std::make_unique<FixCommand>(); }

}  // namespace modelwhy
