#include "tasks/profile.h"

#include <algorithm>

#include "base/error.h"
#include "rules/runtime/diagnose.h"
#include "run/confinement.h"
#include "run/limits.h"
#include "run/measure.h"
#include "tasks/modules.h"

namespace modelwhy {
namespace {

// Those that were asked for, or else fewer threads, where there may be too many.
std::vector<Setting> settings_to_try(const Measurement& measured, const ModelOptions& options) {
  constexpr int kSafeThreads = 4;  // the fast cores of a phone; small ops seldom fill more
  if (options.settings.size() > 1) return options.settings;
  const Setting used{measured.threads, options.run.map_file, options.run.cache_weights};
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

// The graph's work is that of its largest shapes.
bool has_largest_shapes(const Graph& method, const Values& inputs) {
  return std::ranges::equal(method.inputs, inputs, [&](ValueId input, const Value& given) {
    return !method[input].dynamic || method[input].shape == given.shape;
  });
}

}  // namespace

RunOptions run_options_for(const Graph& method, const ModelOptions& options) {
  RunOptions run = options.run;
  const auto is_custom = [](const Op& op) {
    return op.is_kernel() && op.name.starts_with("llama::");
  };
  run.in_python = options.runner.empty() ? std::ranges::any_of(method.ops, is_custom)
                                         : options.runner == "python";
  return run;
}

Profile profile_method(const Model& model, const Graph& method, const Values& inputs,
                       const ModelOptions& options) {
  require_weights(model);
  RunOptions run = run_options_for(method, options);
  Profile result{.overview = overview_of(model, method)};
  Measurement& measured = result.measurement;
  within(model.path, [&] {
    const Program program = program_of(model, method);
    measured = measure(program, method, inputs, run);
    if (const auto settings = settings_to_try(measured, options); !settings.empty())
      measured.variants = sweep(program, inputs, run, settings);
    run.threads = std::min(measured.threads, std::max(measured.cores, 1));
    measured.limits = measure_limits(run, has_integer_products(method));
  });
  result.overview.unconfined = why_runs_were_unconfined();
  result.ops = executorch_op_table(method, measured.times);
  if (!has_largest_shapes(method, inputs)) return result;
  result.roofline = roofline_of(method, measured.times, *measured.limits);
  for (OpRow& row : result.ops.rows) row.least_ms = result.roofline->op_least_ms[row.op];
  return result;
}

Profile profile(const ModelOptions& options) {
  const Model model = open_model(options);
  const Graph& method = model.method(options.method);
  Profile result =
      profile_method(model, method, example_inputs(model, method, options.inputs), options);
  name_repeats(result.ops);
  OpTimes times = result.measurement.times;
  result.findings = runtime_rules::diagnose({method, &result.measurement}, times);
  return result;
}

}  // namespace modelwhy
