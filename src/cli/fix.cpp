#include <fmt/ranges.h>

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

void add_tolerance(const std::string& text, FixOptions& fix) {
  const size_t sign = text.find('=');
  const std::string key = sign == std::string::npos ? "error" : text.substr(0, sign);
  const auto* doc = std::ranges::find(kMeasures, key, &MeasureDoc::key);
  if (doc == std::end(kMeasures))
    fail("--tolerance: there is no measure '{}'; give snr, top1, rank, kl or cosine", key);
  const std::optional<double> bound = bound_from(doc->measure, text.substr(sign + 1));
  if (!bound) fail("--tolerance: '{}' is not like 0.01, snr=30 or top1=99%", text);
  fix.accuracy[doc->measure] = *bound;
  if (doc->measure == Measure::Error) fix.tolerance = bound;
}

Pin pin_from(const std::string& text) {
  const size_t sign = text.rfind('=');
  Pin pin{text, text.substr(0, sign)};
  if (sign != std::string::npos) {
    const auto& names = quantize::kPrecisionNames;
    const auto* name = std::ranges::find(names, text.substr(sign + 1));
    if (name == names.end())
      fail("--pin: '{}' is no precision; give one of {}", text.substr(sign + 1),
           fmt::join(names, ", "));
    pin.precision = static_cast<quantize::Precision>(name - names.begin());
  }
  const std::string what = pin.method;
  if (std::smatch parts; std::regex_match(what, parts, std::regex(R"((\d{1,9})(-(\d{1,9}))?)"))) {
    pin.method.clear();
    pin.first = std::stoul(parts[1]);
    pin.last = parts[3].matched ? std::stoul(parts[3]) : pin.first;
  }
  if (what.empty() || pin.last < pin.first)
    fail("--pin: '{}' is not like decoder, 7 or 0-3=int8", text);
  return pin;
}

Flag allow_flag(FixOptions& fix) {
  struct Permission {
    Permission(std::string name, bool* is_given, std::string_view admits)
        : name(std::move(name)), give([=] { *is_given = true; }), admits(admits) {}
    // Of passes for Core ML.
    Permission(std::string name, FixOptions& fix, const std::vector<std::string>& passes,
               std::string_view admits)
        : name(std::move(name)),
          give([&fix, passes] { fix.coreml_choices.insert(passes.begin(), passes.end()); }),
          admits(admits) {}

    std::string name;
    std::function<void()> give;
    std::string_view admits;
  };
  const std::vector<Permission> permissions = {
      {"int8", &fix.lossy.int8,
       "quantize layers and embeddings, which changes results, as the next three do"},
      {"int4", &fix.lossy.int4, "give matmuls and embeddings 4-bit weights"},
      {"fp16", &fix.lossy.fp16, "compute in fp16"},
      {"fp16-weights", &fix.lossy.fp16_weights, "store weights in fp16"},
      {"kernels", &fix.passes.allow_kernels,
       "use kernels that the file did not, to skip padding or write a cache"},
      {"methods", &fix.passes.allow_methods, "let a language model read a prompt in one call"},
      {"padding", &fix.passes.allow_padding, "give zeros at an output's padded positions"},
      {"embed-data", &fix.passes.embed_data, "move .ptd weights into the file"},
      {"backends", &fix.allow_backends, "use XNNPACK in a file that was made for another backend"},

      {"channels-first",
       fix,
       {"channels-first"},
       "give a Core ML transformer the Neural Engine's form"},
      {"older-chips",
       fix,
       {"polynomials", "direct-int4"},
       "Core ML rewrites that are reported to help some chips"},
      {"unmeasured",
       fix,
       {"wide-layers", "attention", "bands"},
       "Core ML rewrites whose gain nobody has measured"}};
  Flag flag{.name = "--allow",
            .value = "WHAT",
            .take =
                [permissions](const std::string& name) {
                  std::ranges::find(permissions, name, &Permission::name)->give();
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
      {"--no-time", "", "Check the outputs, but do not time the two files", set(fix.time, false)},
      {"--force", "", "Write the rebuilt file even if it is no faster", set(fix.force)}};
}

Flags memory_flags(FixOptions& fix) {
  return {{"--max-memory", "SIZE",
           "Write the fastest file whose peak of memory is within this, like 200MB, even if it is "
           "slower",
           [&](const std::string& text) {
             const std::optional<double> bytes = bytes_from(text);
             if (!bytes || *bytes < 1) fail("--max-memory: '{}' is not a size like 200MB", text);
             fix.max_memory = static_cast<int64_t>(std::min(*bytes, 0x1p60));
           }},
          {.name = "--max-shape",
           .value = "NAME=SHAPE",
           .help = "Lower the upper bound of a dynamic input of a .pte, named as for --shape",
           .take = [&](const std::string& text) { add_shape("--max-shape", text, fix.max_shapes); },
           .repeated = true},
          {.name = "--max-context",
           .value = "N",
           .help = "Shorten a language model's cache to this many tokens",
           .take = [&](const std::string& text) { fix.max_context = std::stoll(text); },
           .whole_range = {{2, 1 << 30}}}};
}

Flags accuracy_flags(FixOptions& fix) {
  return {{.name = "--tolerance",
           .value = "LIMIT",
           .help = "The largest error allowed, as a share of an element or of its output's usual "
                   "size. For a "
                   "lossy repair, also snr=30, top1=99%, rank=0.99, kl=0.01 or cosine=0.999",
           .take = [&](const std::string& text) { add_tolerance(text, fix); },
           .is_list = true},
          {.name = "--pin",
           .value = "WHAT[=PRECISION]",
           .help = "Keep a method, or layers like 7 or 0-3, in float or at another precision",
           .take = [&](const std::string& text) { fix.pins.push_back(pin_from(text)); },
           .is_list = true},
          {.name = "--group-size",
           .value = "N",
           .help = "How many 4-bit weights share a scale: a multiple of 32, or 0 for a whole "
                   "channel (default: 32)",
           .take =
               [&](const std::string& text) {
                 fix.lossy.group_size = std::stoll(text);
                 if (fix.lossy.group_size % 32 != 0)
                   fail("--group-size: {} is no multiple of 32", text);
               },
           .whole_range = {{0, 1 << 20}}}};
}

Flags choice_flags(ModelOptions& model, FixOptions& fix) {
  Flag target = target_flag(
      model, "Give layers the forms that are predicted to be fastest on a processor")[0];
  target.excludes = "--tune";
  return {{"--tune", "",
           "Time the forms that each layer could take, and keep the fastest; for Core ML, on a Mac",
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
    return {model_flags(model_),   output_.flags(),
            reports_.flag(),       repair_flags(fix_),
            memory_flags(fix_),    accuracy_flags(fix_),
            metric_flag(model_),   choice_flags(model_, fix_),
            workload_flag(model_), run_flags(model_),
            coreml_flags(model_)};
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
  Output output_{&model_.run};
  ReportFiles reports_{"fix", &model_.run};
};

}  // namespace

std::unique_ptr<Command> fix_command() { return std::make_unique<FixCommand>(); }

}  // namespace modelwhy
