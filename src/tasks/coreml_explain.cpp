#include "tasks/coreml_explain.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cost/coreml/recorded.h"
#include "device/coreml_inputs.h"
#include "formats/coreml/write/package.h"
#include "formats/coreml/write/package_files.h"
#include "rules/coreml/diagnose.h"
#include "rules/coreml/mac_verdict.h"
#include "tasks/coreml_rows.h"

namespace modelwhy {
namespace {

using coreml::Device;
using coreml::Record;

struct Analysis {
  coreml::Chip chip;
  coreml::Program program;
  coreml::Plan plan;
  std::optional<DeviceTimes> times;
  std::shared_ptr<const coreml::MacProfile> mac;
  OpListing listing;
};

std::optional<coreml::DeviceSet> units_of(const Subject& subject, const ModelOptions& options) {
  for (const Record& record : subject.records) {
    if (options.compute_units.empty() && record.units) return record.units;
  }
  return coreml::compute_units(options.compute_units);
}

Overview overview_of(const coreml::Program& program) {
  Overview overview{.path = program.path,
                    .format = program.format,
                    .file_bytes = program.file_bytes,
                    .method = program.graph.name,
                    .methods = program.functions,
                    .remarks = program.remarks,
                    .warnings = program.warnings};
  if (!program.graph.values.empty()) overview.signature = program.graph.signature();
  if (program.is_in_pte) overview.delegates = {"Core ML"};
  return overview;
}

Analysis analyse(Subject subject) {
  const ModelOptions& options = subject.options;
  Analysis result{.chip = chip_for(options)};
  std::vector<OpRow> instructions;
  for (Record& record : subject.records) coreml::choose_run(record, options.compute_units);
  auto record = subject.records.begin();
  if (subject.program) {
    result.program = std::move(*subject.program);
    result.plan = within(result.program.path, [&] {
      return coreml::predict_plan(result.program, result.chip, units_of(subject, options));
    });
    if (subject.pte) instructions = cost_instructions(*subject.graph, result.program, result.plan);
  } else {
    if (!options.inputs.shapes.empty())
      fail("{}: holds no shapes; --shape needs the model", record->path);
    result.program = coreml::program_of(*record);
    result.plan = coreml::plan_of(result.program, *record++, result.chip);
  }
  for (; record != subject.records.end(); ++record)
    coreml::apply_record(*record, result.program, result.plan);

  result.listing = {overview_of(result.program),
                    coreml_op_table(result.program, result.plan, result.chip, instructions)};
  if (!result.chip.remark.empty()) result.listing.overview.remarks.push_back(result.chip.remark);
  for (const Record& given : subject.records) {
    result.listing.overview.records.push_back(given.path);
    if (given.warning)
      result.listing.overview.warnings.push_back(given.path + ": " + *given.warning);
    if (given.times) result.listing.overview.device_times = result.times = given.times;
    if (!given.mac) continue;
    result.mac = given.mac;
    std::ranges::move(coreml::remarks_on(*given.mac, given.mac->run_with(options.compute_units)),
                      std::back_inserter(result.listing.overview.remarks));
  }
  return result;
}

// Only the user's own inputs can show any.
std::vector<coreml::Overflow> overflows_of(Subject& subject) {
  const ModelOptions& options = subject.options;
  if (!subject.program || subject.pte || !options.inputs.has_arrays() || !options.may_run ||
      !subject.program->has(coreml::Form::Program) || subject.program->stages[0].is_compiled)
    return {};
  try {
    const coreml::Package package(coreml::package_at(subject.program->path));
    const std::vector<std::string> names = package.function_names();
    const size_t index = std::ranges::find(names, subject.program->graph.name) - names.begin();
    if (package.is_pipeline() || index == names.size()) return {};
    return coreml::find_overflows(package.lift(index),
                                  coreml_samples(*subject.program, options.inputs.npz_path));
  } catch (const Error& error) {
    subject.program->remarks.push_back(
        fmt::format("Overflows of fp16 were not looked for: {}.", error.what()));
    return {};
  }
}

// "97% of each call is predicted to run on the Neural Engine (69 of 71 ops)"
std::string placement_of(const OpTable& ops) {
  std::vector<OpGroup> groups = group_ops(ops, "device");
  std::erase_if(groups, [](const OpGroup& group) { return group.name == kUnknownDevice; });
  if (groups.empty())
    return ops.basis == Basis::Planned ? "No op has a recorded device"
                                       : "The file holds no layers to place";
  if (groups[0].share == 0) std::ranges::stable_sort(groups, std::greater(), &OpGroup::count);
  const OpGroup& first = groups[0];
  const auto* device = std::ranges::find(coreml::kDevices, first.name, coreml::id_of);
  const std::string title(device == coreml::kDevices.end() ? "ExecuTorch runtime"
                                                           : coreml::title_of(*device));
  const std::string_view verb = ops.basis == Basis::Planned ? "planned for" : "predicted to run on";
  if (first.count == ops.rows.size()) return fmt::format("Every op is {} the {}", verb, title);
  if (first.share == 0)
    return fmt::format("{} of {} ops are {} the {}", first.count, ops.rows.size(), verb, title);
  return fmt::format("{} of each call is {} the {} ({} of {} ops)", format_share(first.share), verb,
                     title, first.count, ops.rows.size());
}

std::string summary_of(const Analysis& analysis, const std::vector<Finding>& findings) {
  const OpTable& ops = analysis.listing.ops;
  const Severity gravest = findings.empty() ? Severity::Note : findings[0].severity;
  const auto is_flexible = [](const coreml::Stage& stage) {
    return stage.form != coreml::Form::Opaque &&
           std::ranges::any_of(stage.inputs, &coreml::Input::is_flexible);
  };
  std::string placement = placement_of(ops);
  if (std::ranges::any_of(analysis.program.stages, is_flexible))
    placement += " at this input shape";
  if (std::string trouble = analysis.mac ? coreml::trouble_in(*analysis.mac) : ""; !trouble.empty())
    return trouble;
  if (gravest <= Severity::Medium) return fmt::format("{}. {}.", findings[0].subject, placement);
  const auto is_declined = [](const coreml::Placement& op) {
    return op.device == Device::Cpu && op.supported;
  };
  const bool may_use_ane = !analysis.plan.units.empty() && analysis.plan.units[0][Device::Ane];
  const bool is_small = may_use_ane && std::ranges::all_of(analysis.plan.ops, is_declined) &&
                        ops.total_ms > 0 && ops.total_ms < 1;
  return fmt::format("Nothing {}to fix. {}{}.", gravest == Severity::Low ? "major " : "", placement,
                     is_small ? ", which suits a model this small" : "");
}

}  // namespace

coreml::Chip chip_for(const ModelOptions& options) {
  if (!options.target.empty() && is_coreml_model(options.path))
    fail("{}: is a Core ML model, and --target {} is for a .pte; give one of {}", options.path,
         options.target, join(coreml::chip_names(), ", "));
  return coreml::load_chip(options.rates_path, options.chip);
}

Explanation explain_coreml(Subject subject) {
  const std::vector<coreml::Overflow> overflows = overflows_of(subject);
  const std::optional<coreml::Program> largest = at_largest_shapes(subject);
  const std::string units = subject.options.compute_units;
  Analysis analysis = analyse(std::move(subject));
  std::vector<Finding> findings =
      coreml::diagnose({analysis.program, analysis.plan, analysis.chip,
                        largest ? &*largest : nullptr, analysis.times, overflows});
  if (const auto& mac = analysis.mac)
    coreml::blame_ane_compiler(*mac, mac->run_with(units), analysis.program, findings);
  std::string summary = summary_of(analysis, findings);
  return {.overview = std::move(analysis.listing.overview),
          .ops = std::move(analysis.listing.ops),
          .summary = std::move(summary),
          .findings = std::move(findings)};
}

OpListing list_coreml_ops(Subject subject) { return analyse(std::move(subject)).listing; }

}  // namespace modelwhy
