#include "tasks/explain.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "device/confinement.h"
#include "rules/runtime/diagnose.h"
#include "rules/vulkan/diagnose.h"
#include "tasks/coreml_explain.h"
#include "tasks/modules.h"
#include "tasks/profile_on_mac.h"
#include "tasks/recorded.h"
#include "tasks/stacks.h"
#include "tasks/step_rows.h"
#include "tasks/stopwatch.h"
#include "tasks/summary.h"

namespace modelwhy {
namespace {

bool is_coreml(const Subject& subject) {
  return subject.program || (!subject.pte && !subject.has_times());
}

// The ops of an ExecuTorch subject, with the times of its evidence or of the cost model.
OpListing listing_of(const Subject& subject) {
  if (subject.has_times()) {
    Profile recorded = recorded_profile(subject);
    return {std::move(recorded.overview), std::move(recorded.ops), std::move(recorded.measurement)};
  }
  const Graph& method = *subject.graph;
  return {
      overview_of(*subject.pte, method),
      executorch_op_table(method, predicted_times(method, load_target(subject.options.target)))};
}

void run_here(const Subject& subject, bool needs_sandbox, Profiler& profiler, Explanation& result) {
  ModelOptions options = subject.options;
  options.run.needs_sandbox = needs_sandbox;
  const Values inputs = example_inputs(*subject.pte, *subject.graph, options.inputs);
  try {
    Profile measured = profiler.run(*subject.pte, *subject.graph, inputs, options);
    result.measurement = std::move(measured.measurement);
    result.ops = std::move(measured.ops);
    result.roofline = std::move(measured.roofline);
  } catch (const Error& error) {
    result.not_run = error.what();
  }
  if (!needs_sandbox || options.run.device) result.overview.unconfined = why_runs_were_unconfined();
}

std::optional<StackProfile> note_samples(const Subject& subject, Overview& overview) {
  if (subject.stack_paths.empty()) return std::nullopt;
  StackProfile sampled = profile_stacks(subject.stack_paths);
  overview.records.push_back(sampled.stacks.path);
  overview.remarks.push_back(fmt::format("In {}, {}", sampled.stacks.path, sampled.summary));
  std::ranges::copy(sampled.stacks.warnings, std::back_inserter(overview.warnings));
  return sampled;
}

// What is wrong with the run is taken out of the times first, so that the model is not blamed.
std::vector<Finding> diagnose(const Subject& subject, const Workload& workload,
                              Explanation& result) {
  const std::optional<StackProfile> sampled = note_samples(subject, result.overview);
  const Graph sketch = subject.pte ? Graph() : sketch_of(result.ops);
  const Graph& method = subject.pte ? *subject.graph : sketch;
  OpTimes times = result.measurement ? result.measurement->times
                                     : predicted_times(method, load_target(subject.options.target));
  std::vector<Finding> findings = runtime_rules::diagnose(
      {method, result.measurement ? &*result.measurement : nullptr,
       result.wall ? &*result.wall : nullptr, sampled ? &sampled->breakdown : nullptr},
      times);
  std::ranges::move(subject.pte ? vulkan_rules::diagnose(*subject.pte, method, times, workload)
                                : runtime_rules::diagnose_without_model(method, times),
                    std::back_inserter(findings));
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.severity, -finding.share.value_or(0));
  });
  return findings;
}

// Core ML's calls in a .pte were timed whole, and their ops share that time as planned.
template <typename Result>
Result with_coreml(Subject subject, Result (*analyse)(Subject)) {
  std::optional<Profile> recorded;
  if (subject.pte && subject.has_times()) {
    recorded = recorded_profile(subject);
    if (std::optional<coreml::Record> record = coreml_record(subject))
      subject.records.push_back(*record);
  }
  const Subject sized{.size = subject.size};
  Result result = analyse(std::move(subject));
  if (recorded) {
    take_recorded_times(*recorded, result.overview, result.ops);
    result.measurement = recorded->measurement;
  }
  name_repeats(result.ops);
  note_size(sized, result.overview, result.ops);
  return result;
}

// One method of ExecuTorch with its times, and no findings yet.
Explanation timed_method(const Subject& subject, Profiler* profiler, bool needs_sandbox) {
  OpListing listing = listing_of(subject);
  Explanation result{.overview = std::move(listing.overview),
                     .measurement = std::move(listing.measurement),
                     .ops = std::move(listing.ops),
                     .is_without_model = !subject.pte};
  if (profiler != nullptr) run_here(subject, needs_sandbox, *profiler, result);
  if (subject.saved) result.roofline = subject.saved->roofline;
  name_modules(subject, result.overview, result.ops);
  note_size(subject, result.overview, result.ops);
  return result;
}

// Takes out of the methods each finding that names no op and that several of them have.
std::vector<Finding> take_shared_findings(std::vector<Explanation>& methods) {
  const auto key_of = [](const Finding& finding) {
    const bool is_of_ops = !finding.ops.empty() || finding.share;
    return is_of_ops ? std::string() : finding.id + ": " + finding.message;
  };
  std::map<std::string, size_t> counts;
  std::vector<Finding> shared;
  for (const Explanation& method : methods) {
    for (const Finding& finding : method.findings) {
      const std::string key = key_of(finding);
      if (!key.empty() && ++counts[key] == 2) shared.push_back(finding);
    }
  }
  for (Explanation& method : methods)
    std::erase_if(method.findings, [&](const Finding& one) { return counts[key_of(one)] > 1; });
  std::ranges::stable_sort(shared, {}, &Finding::severity);
  return shared;
}

Whole<Explanation> explain_subjects(Subjects subjects, bool may_run, bool needs_sandbox) {
  const WallOptions wall = subjects.methods[0].options.wall;
  // This machine's times would not go with those of a recording.
  may_run = may_run && !subjects.methods[0].has_times();
  Profiler profiler;
  std::vector<Explanation> methods;
  for (Subject& subject : subjects.methods) {
    if (may_run && subject.options.run.device && subject.program && !subject.pte &&
        subject.records.empty())
      subject.records = {record_on_mac(subject)};
    methods.push_back(is_coreml(subject)
                          ? with_coreml(std::move(subject), explain_coreml)
                          : timed_method(subject, may_run ? &profiler : nullptr, needs_sandbox));
  }
  if (wall.ms) {
    const Wall split = split_wall(wall, methods, subjects.workload);
    for (Explanation& method : methods) method.wall = split;
  }
  for (size_t i = 0; i < methods.size(); ++i) {
    if (!methods[i].ops.planning)
      methods[i].findings = diagnose(subjects.methods[i], subjects.workload, methods[i]);
  }
  std::vector<Finding> shared = take_shared_findings(methods);
  Whole<Explanation> whole = whole_of(std::move(methods), subjects.workload);
  whole.findings = std::move(shared);
  for (Explanation& method : whole.methods) {
    if (!method.ops.planning) method.summary = summary_of(method);
  }
  whole.summary = summary_of(whole);
  return whole;
}

}  // namespace

Whole<Explanation> explain(const ModelOptions& options, bool may_run, bool needs_sandbox) {
  if (options.wall.calls && !options.wall.ms)
    fail("--calls says how many calls --wall covers; give both");
  return explain_subjects(open_subjects(options), may_run, needs_sandbox);
}

Whole<OpListing> list_ops(const ModelOptions& options) {
  Subjects subjects = open_subjects(options);
  std::vector<OpListing> listings;
  for (Subject& subject : subjects.methods) {
    if (is_coreml(subject)) {
      listings.push_back(with_coreml(std::move(subject), list_coreml_ops));
      continue;
    }
    OpListing& listing = listings.emplace_back(listing_of(subject));
    name_modules(subject, listing.overview, listing.ops);
    note_size(subject, listing.overview, listing.ops);
    note_samples(subject, listing.overview);
  }
  return whole_of(std::move(listings), subjects.workload);
}

}  // namespace modelwhy
