#include "tasks/profile_on_mac.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "device/confinement.h"
#include "device/mac.h"
#include "rules/coreml/mac_verdict.h"
#include "tasks/coreml_explain.h"

namespace modelwhy {
namespace {

OpListing listing_of(const coreml::Program& program, const coreml::MacRun& run,
                     ModelOptions options) {
  options.compute_units = run.units;
  Subject subject{.options = options, .program = program};
  if (run.ops.empty()) return list_coreml_ops(subject);
  subject.records = {
      {.path = "Core ML's plan", .ops = run.ops, .units = coreml::compute_units(run.units)}};
  try {
    OpListing listing = list_coreml_ops(subject);
    listing.overview.records.clear();
    return listing;
  } catch (const Error& mismatch) {
    // The measurements may have taken minutes, and stand without the plan.
    OpListing listing = list_coreml_ops({.options = options, .program = program});
    listing.overview.remarks.emplace_back(mismatch.what());
    return listing;
  }
}

struct MeasuredFunction {
  coreml::MacProfile profile;
  OpListing listing;
};

MeasuredFunction measure_function(const Subject& subject) {
  const ModelOptions& options = subject.options;
  MeasuredFunction measured{measure_on_mac(
      *subject.program, {options.compute_units, options.inputs.npz_path, options.run})};
  measured.listing = listing_of(*subject.program, measured.profile.runs[0], options);
  measured.listing.overview.device_times = measured.profile.runs[0].times;
  measured.listing.overview.unconfined = why_runs_were_unconfined();
  return measured;
}

// By the clock, and not by the estimates of their ops.
MacReport worst_function_first(std::vector<MeasuredFunction> functions, const Workload& workload) {
  std::vector<OpTable> clocks;
  clocks.reserve(functions.size());
  std::vector<MethodView> views;
  for (const MeasuredFunction& function : functions) {
    const std::optional<Spread>& call = function.profile.runs[0].times.call_ms;
    OpTable& clock = clocks.emplace_back(OpTable{.basis = Basis::Measured});
    if (call) clock.total_ms = call->median;
    if (!call) clock.planning.emplace();  // which stands for no time
    views.push_back({&function.listing.overview, &clock});
  }
  MacReport report;
  Whole<OpListing>& whole = report.listing;
  whole.workload = workload;
  const std::vector<size_t> ranked = rank_methods(views, whole);
  const std::vector<MethodCost> costs = std::exchange(whole.costs, {});
  std::vector<size_t> ranks(ranked.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_partition(ranks, [&](size_t rank) {
    return !coreml::trouble_in(functions[ranked[rank]].profile).empty();
  });
  const bool are_all_timed = std::ranges::all_of(
      costs, [](const MethodCost& cost) { return cost.calls == 0 || cost.call_ms; });
  if (!are_all_timed) whole.total_ms.reset();
  for (const size_t rank : ranks) {
    if (ranked[rank] == 0) whole.main = whole.methods.size();
    whole.costs.push_back(costs[rank]);
    if (!are_all_timed) whole.costs.back().share.reset();
    whole.methods.push_back(std::move(functions[ranked[rank]].listing));
    report.profiles.push_back(std::move(functions[ranked[rank]].profile));
  }
  return report;
}

}  // namespace

coreml::Record record_on_mac(const Subject& subject) {
  MeasuredFunction measured = measure_function(subject);
  coreml::Record record{.path = "the Mac's profile", .format = "Core ML profile"};
  // Until a run with a plan is chosen, the ops are on no device.
  for (const OpRow& row : measured.listing.ops.rows)
    record.ops.push_back({.type = row.type, .name = row.name});
  if (measured.listing.ops.basis != Basis::Planned) measured.profile.runs[0].ops.clear();
  record.mac = std::make_shared<coreml::MacProfile>(std::move(measured.profile));
  return record;
}

MacReport profile_on_mac(const ModelOptions& options) {
  if (!options.settings.empty() || !options.runner.empty())
    fail("{}: --threads, --load, --weight-cache and --runner are for a .pte", options.path);
  const Subjects subjects = open_subjects(options);
  std::vector<MeasuredFunction> functions;
  for (const Subject& subject : subjects.methods) {
    if (!subject.program) fail("{}: is a record; give the model that it is of", options.path);
    try {
      functions.push_back(measure_function(subject));
    } catch (const Error& error) {
      // Those before it may have taken minutes.
      if (functions.empty()) throw;
      functions[0].listing.overview.warnings.push_back(fmt::format(
          "function '{}' was not measured: {}", subject.program->graph.name, error.what()));
    }
  }
  MacReport report = worst_function_first(std::move(functions), subjects.workload);
  report.listing.summary = coreml::verdict_on(report.profiles[0]);
  if (report.profiles.size() > 1)
    report.listing.summary =
        fmt::format("In {}: {}", report.profiles[0].function, report.listing.summary);
  return report;
}

}  // namespace modelwhy
