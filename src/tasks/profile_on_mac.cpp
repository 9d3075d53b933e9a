#include "tasks/profile_on_mac.h"

#include "base/error.h"
#include "coreml/reader.h"
#include "rules/coreml/mac_verdict.h"
#include "run/confinement.h"
#include "run/mac.h"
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

}  // namespace

MacReport profile_on_mac(const ModelOptions& options) {
  if (!options.settings.empty() || !options.runner.empty())
    fail("{}: --threads, --load, --weight-cache and --runner are for a .pte", options.path);
  const coreml::Program program =
      coreml::read_program(options.path, {options.method, options.inputs.shapes});
  MacReport report{
      .profile = measure_on_mac(
          program, {options.compute_units, options.inputs.npz_path, options.run.timeout_s})};
  report.summary = coreml::verdict_on(report.profile);
  report.listing = listing_of(program, report.profile.runs[0], options);
  report.listing.overview.device_times = report.profile.runs[0].times;
  report.listing.overview.unconfined = why_runs_were_unconfined();
  return report;
}

}  // namespace modelwhy
