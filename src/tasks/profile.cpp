#include "tasks/profile.h"

#include <algorithm>

#include "backends/backends.h"
#include "base/error.h"
#include "device/confinement.h"
#include "device/measure.h"
#include "device/peak_rates.h"
#include "ir/ops/kernels.h"
#include "rules/runtime/diagnose.h"
#include "tasks/modules.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

// Those that were asked for, or else fewer threads, where there may be too many.
std::vector<Setting> settings_to_try(const Measurement& measured, const ModelOptions& options) {
  constexpr int kSafeThreads = 4;  // the fast cores of a phone; small ops seldom fill more
  const bool caches_weights = as_in_an_app(options).cache_weights;
  if (std::vector<Setting> given = options.settings; given.size() > 1) {
    for (Setting& setting : given)
      setting.caches_weights |= caches_weights && !options.has_given_cache;
    return given;
  }
  const Setting used{measured.threads, options.run.map_file, caches_weights};
  Setting fewer = used;
  if (measured.cores > 0 && used.threads > measured.cores) {
    fewer.threads = measured.cores;
  } else if (used.threads > kSafeThreads) {
    fewer.threads = std::max(used.threads / 2, kSafeThreads);
  } else {
    return {};
  }
  return {used, fewer};
}

double reading_ms(const Graph& method, const OpTimes& times, const PeakRates& limits) {
  return 1e3 * roofline_of(method, times, limits).weight_bytes / limits.memory_bytes;
}

}  // namespace

RunOptions run_options_for(const Graph& method, const ModelOptions& options) {
  RunOptions run = options.run;
  const auto is_custom = [&](const Op& op) {
    return op.is_kernel() && op.name.starts_with("llama::") &&
           !executorch::has_stand_in(method, op);
  };
  run.in_python = options.runner.empty() ? std::ranges::any_of(method.ops, is_custom)
                                         : options.runner == "python";
  return run;
}

Profile Profiler::run(const Model& model, const Graph& method, const Values& inputs,
                      const ModelOptions& options) {
  require_weights(model);
  RunOptions run = run_options_for(method, options);
  run.cache_weights = as_in_an_app(options).cache_weights;
  Profile result{.overview = overview_of(model, method)};
  Measurement& measured = result.measurement;
  within(model.path, [&] {
    if (!run.in_python) require_bundled_backends(method);
    const MethodFile program = program_of(model, method);
    measured = measure(program, method, inputs, run);
    if (const auto settings = settings_to_try(measured, options); !settings.empty())
      measured.variants = sweep(program, inputs, run, settings);
    run.threads = std::min(measured.threads, std::max(measured.cores, 1));
    const bool needs_int8 = has_integer_matmuls(method);
    if (!limits_ || (needs_int8 && limits_->int8_ops == 0))
      limits_ = measure_peak_rates(run, needs_int8);
    measured.limits = limits_;
    if (!needs_int8) measured.limits->int8_ops = 0;
  });
  result.overview.unconfined = why_runs_were_unconfined();
  if (!run.in_python && std::ranges::any_of(method.ops, [&](const Op& op) {
        return executorch::has_stand_in(method, op);
      }))
    result.overview.warnings.emplace_back(
        "Its llama:: ops were timed on stand-ins; --runner python uses your package's own.");
  result.ops = executorch_op_table(method, measured.times);
  if (std::ranges::any_of(method.values, &Value::dynamic)) return result;  // its work is a bound
  result.roofline = roofline_of(method, measured.times, *measured.limits);
  for (OpRow& row : result.ops.rows) row.least_ms = result.roofline->op_least_ms[row.op];
  return result;
}

// The subject's own graph may have been given one size.
std::optional<LanguageModel> language_model_of(const Subject& subject) {
  return subject.pte ? LanguageModel::of(*subject.pte, subject.pte->method(subject.graph->name))
                     : std::nullopt;
}

std::vector<Generation> generation_of(const std::vector<const Subject*>& subjects) {
  std::vector<ModelToTime> models;
  RunOptions run = subjects.at(0)->options.run;
  for (const Subject* subject : subjects) {
    const auto model = language_model_of(*subject);
    if (!model) return {};
    models.push_back(
        {*model, example_inputs(*subject->pte, *subject->graph, subject->options.inputs)});
    run.in_python = run.in_python || run_options_for(*subject->graph, subject->options).in_python;
  }
  return within(subjects[0]->options.path, [&] { return measure_generation(models, run); });
}

Whole<Profile> profile(const ModelOptions& options) {
  require_model(options.path);
  const Subjects subjects = open_subjects(options);
  Profiler profiler;
  std::vector<Profile> profiles;
  std::vector<std::string> failures;
  for (const Subject& subject : subjects.methods) {
    const Graph& method = *subject.graph;
    const Values inputs = example_inputs(*subject.pte, method, subject.options.inputs);
    try {
      Profile result = profiler.run(*subject.pte, method, inputs, subject.options);
      result.generation = generation_of({&subject});
      for (Generation& generation : result.generation)
        generation.least_ms =
            reading_ms(method, result.measurement.times, result.measurement.limits.value());
      name_repeats(result.ops);
      note_size(subject, result.overview, result.ops);
      OpTimes times = result.measurement.times;
      result.findings = runtime_rules::diagnose({method, &result.measurement}, times);
      profiles.push_back(std::move(result));
    } catch (const Error& error) {
      if (failures.size() + 1 == subjects.methods.size()) throw;
      failures.push_back(fmt::format("{} was not timed: {}", method.name, error.what()));
    }
  }
  for (Profile& result : profiles)
    std::ranges::copy(failures, std::back_inserter(result.overview.warnings));
  return whole_of(std::move(profiles), subjects.workload);
}

}  // namespace modelwhy
