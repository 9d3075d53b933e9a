#include "tasks/explain.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "rules/executorch/diagnose.h"
#include "rules/runtime/diagnose.h"
#include "run/confinement.h"
#include "tasks/coreml_explain.h"
#include "tasks/modules.h"
#include "tasks/recorded.h"
#include "tasks/stacks.h"
#include "tasks/step_rows.h"

namespace modelwhy {
namespace {

std::string summary_of(const std::vector<Finding>& findings, const OpTable& ops) {
  const char* about = ops.basis == Basis::Measured ? "" : "An estimated ";
  std::vector<const Finding*> timed;
  const Finding* untimed = nullptr;
  for (const Finding& finding : findings) {
    if (finding.severity > Severity::Medium) continue;
    if (finding.share) timed.push_back(&finding);
    if (!finding.share && untimed == nullptr) untimed = &finding;
  }
  const std::string also =
      untimed == nullptr
          ? ""
          : fmt::format(" {} {}.", timed.empty() ? "The fault is" : "Another fault is",
                        untimed->subject);
  if (!timed.empty()) {
    double others = 0;
    for (size_t i = 1; i < timed.size(); ++i) others += timed[i]->share.value_or(0);
    const std::string rest = timed.size() == 1
                                 ? ""
                                 : fmt::format(", and {} to {}", format_share(others),
                                               count_of(timed.size() - 1, "other cause"));
    return fmt::format("{}{} of each call goes to {}{}.{}", about,
                       format_share(timed[0]->share.value_or(0)), timed[0]->subject, rest, also);
  }
  if (untimed != nullptr) return "No op stands out in a call." + also;
  const std::vector<OpGroup> types = group_ops(ops, "type");
  if (types.empty()) return "Nothing to fix: there are no ops to look at.";
  return fmt::format("Nothing {}to fix. {}{} of each call goes to {}.",
                     findings.empty() ? "" : "major ", about, format_share(types[0].share),
                     count_of(types[0].count, types[0].name + " op"));
}

bool is_coreml(const Subject& subject) {
  return subject.program || (!subject.pte && !subject.has_times());
}

// The ops of an ExecuTorch subject, with the times of its evidence or of the cost model.
OpListing listing_of(const Subject& subject) {
  if (subject.has_times()) {
    Profile recorded = recorded_profile(subject);
    return {std::move(recorded.overview), std::move(recorded.ops), std::move(recorded.measurement)};
  }
  const Graph& method = subject.pte->method(subject.method);
  return {overview_of(*subject.pte, method), executorch_op_table(method, predicted_times(method))};
}

void run_here(const Model& model, const Graph& method, ModelOptions options, bool needs_sandbox,
              Explanation& result) {
  options.run.needs_sandbox = needs_sandbox;
  const Values inputs = example_inputs(model, method, options.inputs);
  try {
    Profile measured = profile_method(model, method, inputs, options);
    result.measurement = std::move(measured.measurement);
    result.ops = std::move(measured.ops);
    result.roofline = std::move(measured.roofline);
  } catch (const Error& error) {
    result.not_run = error.what();
  }
  if (!needs_sandbox) result.overview.unconfined = why_runs_were_unconfined();
}

ModelOptions with_input_names(ModelOptions options, const Subject& subject) {
  if (!subject.etrecord) return options;
  for (const auto& [name, method] : subject.etrecord->methods)
    options.inputs.names[name] = method.input_names;
  return options;
}

void add_wall(const WallOptions& wall, Explanation& result) {
  if (!wall.ms) return;
  const auto& device = result.overview.device_times;
  if (result.measurement) {
    result.wall = reconcile(*wall.ms, wall.calls, *result.measurement);
  } else if (device && device->call_ms) {
    result.wall = reconcile(*wall.ms, wall.calls,
                            {.load_ms = device->first_load_ms, .call_ms = *device->call_ms});
  } else if (!result.ops.planning) {
    result.wall = reconcile(*wall.ms, wall.calls, {.call_ms = {result.ops.total_ms}});
    result.wall->sentence += " The time of a call is only predicted, so this is rough.";
  } else {
    fail("{}: --wall needs a timed call; add a saved profile, an Xcode report or an ETDump",
         result.overview.path);
  }
}

void note_samples(const StackProfile& sampled, Overview& overview) {
  overview.records.push_back(sampled.stacks.path);
  overview.remarks.push_back(fmt::format("In {}, {}", sampled.stacks.path, sampled.summary));
  std::ranges::copy(sampled.stacks.warnings, std::back_inserter(overview.warnings));
}

// What is wrong with the run is taken out of the times first, so that the model is not blamed.
std::vector<Finding> diagnose(const Subject& subject, Explanation& result) {
  std::optional<StackProfile> sampled;
  if (!subject.stack_paths.empty())
    note_samples(sampled.emplace(profile_stacks(subject.stack_paths)), result.overview);
  const Graph sketch = subject.pte ? Graph() : sketch_of(result.ops);
  const Graph& method = subject.pte ? subject.pte->method(subject.method) : sketch;
  OpTimes times = result.measurement ? result.measurement->times : predicted_times(method);
  std::vector<Finding> findings = runtime_rules::diagnose(
      {method, result.measurement ? &*result.measurement : nullptr,
       result.wall ? &*result.wall : nullptr, sampled ? &sampled->breakdown : nullptr},
      times);
  std::ranges::move(subject.pte ? executorch_rules::diagnose(*subject.pte, method, times)
                                : runtime_rules::diagnose_without_model(method, times),
                    std::back_inserter(findings));
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.severity, -finding.share.value_or(0));
  });
  return findings;
}

// Core ML's calls in a .pte were timed whole, and their ops share that time as planned.
template <typename Result, typename Analyse>
Result with_coreml(Subject subject, ModelOptions options, Analyse analyse) {
  if (!subject.pte || !subject.has_times()) return analyse(std::move(subject), options);
  const Profile recorded = recorded_profile(subject);
  options.method = subject.method;
  if (std::optional<coreml::Record> record = coreml_record(subject))
    subject.records.push_back(*record);
  Result result = analyse(std::move(subject), options);
  take_recorded_times(recorded, result.overview, result.ops);
  result.measurement = recorded.measurement;
  return result;
}

}  // namespace

Explanation explain(const ModelOptions& options, bool may_run, bool needs_sandbox) {
  if (options.wall.calls && !options.wall.ms)
    fail("--calls says how many calls --wall covers; give both");
  Subject subject = open_subject(options);
  if (is_coreml(subject)) {
    auto result = with_coreml<Explanation>(std::move(subject), options, explain_coreml);
    name_repeats(result.ops);
    add_wall(options.wall, result);
    return result;
  }
  OpListing listing = listing_of(subject);
  Explanation result{.overview = std::move(listing.overview),
                     .measurement = std::move(listing.measurement),
                     .ops = std::move(listing.ops),
                     .is_without_model = !subject.pte};
  if (may_run && !result.measurement) {
    run_here(*subject.pte, subject.pte->method(subject.method), with_input_names(options, subject),
             needs_sandbox, result);
  }
  if (subject.saved) result.roofline = subject.saved->roofline;
  name_modules(subject, result.overview, result.ops);
  add_wall(options.wall, result);
  result.findings = diagnose(subject, result);
  result.summary = summary_of(result.findings, result.ops);
  return result;
}

OpListing list_ops(const ModelOptions& options) {
  Subject subject = open_subject(options);
  if (is_coreml(subject)) {
    auto listing = with_coreml<OpListing>(std::move(subject), options, list_coreml_ops);
    name_repeats(listing.ops);
    return listing;
  }
  if (!options.inputs.shapes.empty())
    fail("{}: --shape applies to its runs; `ops` costs it at its largest shapes", options.path);
  OpListing listing = listing_of(subject);
  name_modules(subject, listing.overview, listing.ops);
  return listing;
}

}  // namespace modelwhy
