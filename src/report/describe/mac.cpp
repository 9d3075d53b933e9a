#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"
#include "rules/coreml/mac_verdict.h"

namespace modelwhy {
namespace {

using coreml::MacRun;
using coreml::MacStep;

std::string cell_of(const MacRun& run, MacStep step, std::optional<double> ms) {
  if (ms) return format_ms(*ms);
  const auto problem = std::ranges::find(run.problems, step, &coreml::Problem::step);
  if (problem == run.problems.end()) return "-";
  return problem->timed_out ? "no answer" : "failed";
}

// "69 ane, 2 cpu"
std::string placement_of_run(const MacRun& run) {
  Lines parts;
  for (const coreml::Device device : coreml::kDevices) {
    if (const auto count =
            std::ranges::count(run.ops, std::optional(device), &coreml::RecordedOp::device))
      parts.push_back(fmt::format("{} {}", count, id_of(device)));
  }
  return parts.empty() ? cell_of(run, MacStep::Plan, {}) : join(parts, ", ");
}

Lines row_of_run(const MacRun& run) {
  const std::optional<Spread>& calls = run.times.call_ms;
  return {run.units,
          cell_of(run, MacStep::Compile, run.times.compile_ms),
          cell_of(run, MacStep::FirstLoad, run.times.first_load_ms),
          cell_of(run, MacStep::CachedLoad, run.times.cached_load_ms),
          cell_of(run, MacStep::Predict, run.first_call_ms),
          cell_of(run, MacStep::Predict, calls ? std::optional(calls->median) : std::nullopt),
          placement_of_run(run)};
}

Tone tone_for(const coreml::MacProfile& profile) {
  return coreml::trouble_in(profile).empty() ? Tone::Strong : Tone::Alarm;
}

void add_runs(Blocks& blocks, const coreml::MacProfile& profile, const OpTable& ops) {
  Table runs{.title = "Compute units",
             .header = {"units", "compile", "first load", "cached load", "first call",
                        "later calls", "planned ops"},
             .alignment = "lrrrrrl"};
  for (const MacRun& run : profile.runs) runs.rows.push_back(row_of_run(run));
  blocks.add(std::move(runs));
  for (const MacRun& run : profile.runs) {
    for (const coreml::Problem& problem : run.problems) {
      if (!problem.timed_out)
        blocks.say(fmt::format("With {}, {}", run.units, describe(problem, profile)),
                   Tone::Warning);
    }
  }
  Table types = groups_table(ops, "type", kMostTableRows);
  if (ops.basis != Basis::Planned) return blocks.add(std::move(types), kInFiles);
  types.lead = fmt::format("Core ML's plan with {}; these are its estimates, not timings:",
                           profile.runs[0].units);
  blocks.add(std::move(types));
}

}  // namespace

Description describe(const MacReport& report) {
  const Whole<OpListing>& whole = report.listing;
  Description description = describe_methods(whole, [&](const OpListing& method, auto& part) {
    const coreml::MacProfile& profile = report.profiles[&method - whole.methods.data()];
    part.verdict = {coreml::verdict_on(profile), tone_for(profile)};
    part.sides = {{&method.overview, &method.ops}};
    add_runs(part.body, profile, method.ops);
  });
  add_method_table(description, whole);
  const coreml::MacProfile& worst = report.profiles[0];
  description.sources.say(
      fmt::format("Measured on {}, through coremltools {}; a phone's times will differ",
                  worst.machine, worst.coremltools));
  description.verdict = {whole.summary, tone_for(worst)};
  description.closing.say(
      "For causes and remedies, save this with --json, and give that file and the model to "
      "`modelwhy explain`.",
      Tone::Faint);
  return description;
}

}  // namespace modelwhy
