#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "report/describe/choices.h"
#include "report/describe/compare_words.h"
#include "report/describe/describe.h"
#include "report/describe/findings.h"
#include "report/describe/generation.h"
#include "report/describe/memory_fit.h"
#include "report/describe/precisions.h"
#include "report/describe/repair_words.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

Lines loads_of(const InterleavedTiming& timing) {
  return {format_ms(timing.entries[0].load_ms), format_ms(timing.entries[1].load_ms)};
}

std::string repayment_of(const InterleavedTiming& timing) {
  const std::optional<size_t> calls = calls_to_repay_load(timing);
  return calls ? "repaid after " + count_of(*calls, "call") : "";
}

std::vector<Figure> measurements_of(const Repair::Method& method) {
  const std::string basis = word_for(Basis::Measured);
  std::vector<Figure> figures;
  if (const auto& timing = method.timing) {
    figures = {{"call", repair_times(timing->change()), basis},
               {"load", loads_of(*timing), basis, repayment_of(*timing)}};
  }
  if (const auto& peak = method.peak)
    figures.push_back({"peak memory", bytes_before_and_after(peak->before, peak->after), basis});
  return figures;
}

Table table_of_gains(const Repair& repair, const std::vector<const Repair::Method*>& methods) {
  Table table{.title = "Methods",
              .header = {"method", "calls", "speedup", "interval", "call", "peak memory", "load"},
              .alignment = "lrrllll"};
  const bool has_calls = repair.workload.is_known();
  for (const Repair::Method* method : methods) {
    const auto& [name, timing, peak, generation] = *method;
    const std::string repaid = timing ? repayment_of(*timing) : "";
    table.rows.push_back(
        {name, has_calls ? std::to_string(repair.workload.calls_of(name)) : "",
         timing ? format_speedup(timing->change()) : "",
         timing ? speedup_interval(timing->change()) : "",
         timing ? join(repair_times(timing->change()), " -> ") : "",
         peak ? join(bytes_before_and_after(peak->before, peak->after), " -> ") : "",
         timing ? join(loads_of(*timing), " -> ") + (repaid.empty() ? "" : ", " + repaid) : ""});
  }
  if (!has_calls && methods[0]->timing) {
    table.caption =
        fmt::format("For the gain in all, say how often each is called: --calls {}=1,{}=20",
                    methods[0]->name, methods[1]->name);
  }
  return table;
}

Figures changed_figures(const Repair& repair, const std::vector<const Repair::Method*>& methods) {
  const FileFacts& before = repair.before;
  const FileFacts& after = repair.after;
  std::vector<Figure> figures;
  if (methods.size() == 1) figures = measurements_of(*methods[0]);
  if (methods.size() > 1 && repair.total.ratio)
    figures.push_back({"your calls", repair_times(repair.total), word_for(Basis::Measured)});
  figures.push_back({"file", bytes_before_and_after(before.file_bytes, after.file_bytes)});
  if (!repair.is_rebuilt) return {.items = figures};
  const auto counts = [&](size_t FileFacts::*field) {
    return Lines{std::to_string(before.*field), std::to_string(after.*field)};
  };
  figures.insert(
      figures.end(),
      {{"planned memory", bytes_before_and_after(before.planned_bytes, after.planned_bytes)},
       {"kernel calls", counts(&FileFacts::kernel_calls)},
       {"delegate calls", counts(&FileFacts::delegate_calls)}});
  return {.items = figures};
}

std::string additions_of(const Repair::Needs& needs) {
  Lines parts;
  if (!needs.backends.empty()) parts.emplace_back("the XNNPACK backend");
  if (!needs.kernels.empty())
    parts.push_back("these kernels, which a selective build must link: " +
                    join(needs.kernels, ", "));
  return parts.empty() ? "no new kernel or backend" : "now " + join(parts, " and ");
}

void add_changes(Blocks& blocks, const Repair& repair) {
  const bool adds_backend = !repair.needs.backends.empty();
  if (adds_backend)
    blocks.say(
        "The old file did not use XNNPACK, and the new one does. Your app must link ExecuTorch's "
        "XNNPACK backend to load it.",
        Tone::Warning);
  const std::vector<const Repair::Method*> methods = measured_methods(repair);
  if (methods.size() > 1) blocks.add(table_of_gains(repair, methods));
  blocks.add(changed_figures(repair, methods));
  for (const Repair::Method* method : methods) add_generation(blocks, method->generation);
  Table passes{.title = "Passes", .header = {"pass", "count", "change"}, .alignment = "lrl"};
  for (const passes::PassResult& pass : repair.passes)
    passes.rows.push_back({pass.name, std::to_string(pass.count), pass.description});
  blocks.add(std::move(passes));
  if (!repair.choices.rows.empty()) blocks.add(table_of_choices(repair));
  if (!repair.bands.empty()) blocks.add(table_of_bands(repair));
  add_prefills(blocks, repair.prefills);
  if (repair.precisions) add_precisions(blocks, *repair.precisions);
  if (repair.is_rebuilt) {
    if (!repair.precisions)
      blocks.say(fmt::format("Outputs match the old file's: {}.", check_summary(repair.check)));
    blocks.say(fmt::format("It needs ExecuTorch {} or later, and {}.", repair.needs.runtime,
                           additions_of(repair.needs)));
  }
  if (repair.coreml && repair.coreml->changed) add_coreml_changes(blocks, repair);
}

void add_repaired_method(Description& part, const Comparison& method, const Repair& repair) {
  part.sources.say("Method: " + method.after.overview.signature);
  add_both_sides(part, method, {{"Before", "After"}, "repaired", "new", "remains", kInFiles});
  // A predicted ratio would compete with the measured one.
  if (std::ranges::any_of(repair.methods, [](const auto& one) { return one.timing.has_value(); }))
    part.has_one_scale = false;
}

void add_repaired_file(Description& description, const FileComparison& files,
                       const Repair& repair) {
  if (files.methods.size() == 1) return add_repaired_method(description, files.methods[0], repair);
  for (const Comparison& method : files.methods) {
    Description& part = description.parts.emplace_back(
        Description{.title = method.after.overview.method, .forms = kInFiles});
    part.verdict.text =
        fmt::format("{} before, and {} after.", count_of(method.before.ops.rows.size(), "op"),
                    method.after.ops.rows.size());
    const auto own = std::ranges::find(repair.methods, part.title, &Repair::Method::name);
    if (own != repair.methods.end()) part.body.add(Figures{.items = measurements_of(*own)});
    add_repaired_method(part, method, repair);
  }
}

}  // namespace

Description describe(const Repair& repair, const ModelOptions& options) {
  Description description{
      .title = file_name_of(options.path),
      .verdict = {repair_verdict(repair), repair.changed ? Tone::Good : Tone::Strong}};
  Blocks& body = description.body;
  if (repair.changed) add_changes(body, repair);
  if (repair.coreml) add_coreml_leftovers(body, repair);
  for (const std::string& note : notes_of(repair)) body.say(note);
  if (repair.coreml && repair.coreml->changed) {
    add_coreml_steps(description.closing, repair);
  } else if (repair.changed) {
    description.closing.add(Code{"To see what is left:",
                                 {"modelwhy " + shell_path(repair.output) + data_flags(options)}});
  }
  return description;
}

Description describe_with_files(const Repair& repair, const ModelOptions& options) {
  Description description = describe(repair, options);
  ModelOptions before = options;
  before.may_run = false;
  ModelOptions after = before;
  after.path = repair.output;
  try {
    if (repair.changed) {
      const auto files = std::make_shared<const FileComparison>(compare(before, after));
      add_repaired_file(description, *files, repair);
      description.kept = files;
      return description;
    }
  } catch (const Error&) {
    // The output is not one model, as when it was cut into parts. It is written all the same.
  }
  const auto old = std::make_shared<const Whole<Explanation>>(explain(before, false));
  description.parts.push_back(describe(*old, before));
  description.parts[0].closing.clear();
  description.kept = old;
  return description;
}

}  // namespace modelwhy
