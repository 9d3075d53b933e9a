#include "rules/coreml/mac_verdict.h"

#include <algorithm>

#include "base/text.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr double kSlowLoadMs = 10000;  // under this, ane-compile-risk clears its suspects

bool uses_ane(const MacRun& run) {
  return compute_units(run.units).value_or(DeviceSet{})[Device::Ane];
}

bool loads_quickly(const MacRun& run) {
  return run.times.first_load_ms.value_or(kSlowLoadMs) < kSlowLoadMs;
}

// Without a failure's own message, which may be long. A missing plan is no trouble for the model.
std::string trouble_with(const MacRun& run, const MacProfile& profile) {
  if (!run.problems.empty() && run.problems[0].step != MacStep::Plan)
    return describe({run.problems[0].step, run.problems[0].timed_out}, profile);
  if (loads_quickly(run) || !run.times.first_load_ms) return "";
  return "the first load took " + format_ms(*run.times.first_load_ms);
}

std::string listed(std::vector<std::string> units) {
  std::string last = units.back();
  units.pop_back();
  return units.empty() ? last : join(units, ", ") + " or " + last;
}

Finding unexplained_risk(const Program& program) {
  return {.id = std::string(kAneCompileRisk.doc.id),
          .severity = Severity::Medium,
          .message = program.graph.values.empty()
                         ? "Give the model too, to look for the cause."
                         : "No size or op that is reported to cause this was found.",
          .advice =
              "To load at once, leave out the Neural Engine. To find the cause, split the "
              "model and profile the parts.",
          .code = avoid_ane_code(program)};
}

}  // namespace

std::string describe(const Problem& problem, const MacProfile& profile) {
  constexpr std::array<std::string_view, kStepIds.size()> kTitles = {
      "the compile", "the first load", "the cached load", "a prediction", "the compute plan"};
  const std::string_view title = kTitles[static_cast<size_t>(problem.step)];
  if (problem.timed_out)
    return fmt::format("{} had not ended after {:g} s", title, profile.timeout_s);
  return fmt::format("{} failed{}{}", title, problem.message.empty() ? "" : ": ", problem.message);
}

std::string trouble_in(const MacProfile& profile) {
  std::vector<std::pair<std::string, std::vector<std::string>>> troubles;
  std::vector<std::string> sound;
  for (const MacRun& run : profile.runs) {
    const std::string trouble = trouble_with(run, profile);
    if (trouble.empty()) {
      sound.push_back(run.units);
    } else if (!troubles.empty() && troubles.back().first == trouble) {
      troubles.back().second.push_back(run.units);
    } else {
      troubles.push_back({trouble, {run.units}});
    }
  }
  if (troubles.empty()) return "";
  std::vector<std::string> sentences;
  for (const auto& [trouble, units] : troubles)
    sentences.push_back(fmt::format("With compute units {}, {}.", listed(units), trouble));
  if (!sound.empty())
    sentences.push_back(fmt::format("It loads quickly and runs with {}.", listed(sound)));
  return join(sentences, " ");
}

std::string verdict_on(const MacProfile& profile) {
  if (std::string trouble = trouble_in(profile); !trouble.empty()) return trouble;
  const auto call_ms = [](const MacRun& run) {
    return run.times.call_ms.value_or(Spread{}).median;
  };
  const auto [fastest, slowest] = std::ranges::minmax_element(profile.runs, {}, call_ms);
  const std::string best = fmt::format("A call takes {} with compute units {}",
                                       format_ms(call_ms(*fastest)), fastest->units);
  if (fastest == slowest) return best + ".";
  if (slowest->times.call_ms.value_or(Spread{}).low <=
      fastest->times.call_ms.value_or(Spread{}).high)
    return best + ", and about as long with the others.";
  return fmt::format("{}, the fastest, and {} with {}, the slowest.", best,
                     format_ms(call_ms(*slowest)), slowest->units);
}

std::vector<std::string> remarks_on(const MacProfile& profile, const MacRun& chosen) {
  std::vector<std::string> remarks;
  for (const MacRun& run : profile.runs) {
    std::vector<std::string> parts;
    if (&run != &chosen && run.times.first_load_ms)
      parts.push_back("the first load took " + format_ms(*run.times.first_load_ms));
    if (&run != &chosen && run.times.call_ms)
      parts.push_back("a call " + format_ms(run.times.call_ms->median));
    for (const Problem& problem : run.problems) parts.push_back(describe(problem, profile));
    if (!parts.empty()) remarks.push_back(fmt::format("With {}, {}", run.units, join(parts, ", ")));
  }
  return remarks;
}

void blame_ane_compiler(const MacProfile& profile, const MacRun& chosen, const Program& program,
                        std::vector<Finding>& findings) {
  const bool tried_to_load = chosen.problems.empty() || chosen.problems[0].step != MacStep::Compile;
  if (!uses_ane(chosen) || !tried_to_load || loads_quickly(chosen)) return;
  const bool has_control = !std::ranges::all_of(profile.runs, uses_ane);
  const auto does_better = [](const MacRun& run) { return !uses_ane(run) && loads_quickly(run); };
  if (has_control && std::ranges::none_of(profile.runs, does_better)) return;

  Finding finding = unexplained_risk(program);
  if (const auto known = std::ranges::find(findings, finding.id, &Finding::id);
      known != findings.end()) {
    finding = std::move(*known);
    finding.message = "The file gives suspects. " + finding.message;
    findings.erase(known);
  }
  finding.severity =
      std::min(finding.severity, chosen.times.first_load_ms ? Severity::Medium : Severity::High);
  finding.subject =
      fmt::format("With the Neural Engine allowed, {}", trouble_with(chosen, profile));
  finding.message = fmt::format("{}. {}", finding.subject, finding.message);
  finding.certainty = has_control ? Certainty::Certain : Certainty::Likely;
  finding.evidence =
      fmt::format("Measured on {}, {}; which part of the model is the cause was not measured.{}{}",
                  profile.machine,
                  has_control ? "where it loads quickly without the Neural Engine"
                              : "but never without the Neural Engine",
                  finding.evidence.empty() ? "" : " ", finding.evidence);
  findings.insert(std::ranges::lower_bound(findings, finding.severity, {}, &Finding::severity),
                  std::move(finding));
}

}  // namespace modelwhy::coreml
