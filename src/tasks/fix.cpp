#include "tasks/fix.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "executorch/reader.h"
#include "executorch/release.h"
#include "executorch/writer.h"
#include "executorch/xnn_nodes.h"
#include "passes/embed_data.h"
#include "tasks/coreml_fix.h"
#include "tasks/fix_check.h"

namespace modelwhy {
namespace {

// Below this, a new file is not worth the risk and the stale ETRecord.
constexpr double kLeastPredictedGain = 1.01;
// Two copies of one file time within 5% of each other.
constexpr double kClearlySlower = 0.95;
constexpr double kNotablyLarger = 1.05;

FileFacts facts_of(const Model& model) {
  FileFacts facts{.file_bytes = model.file_bytes};
  for (const Graph& graph : model.methods) {
    if (!graph.arena_bytes.empty())
      facts.planned_bytes +=
          std::accumulate(graph.arena_bytes.begin() + 1, graph.arena_bytes.end(), int64_t{0});
    for (const Op& op : graph.ops) {
      facts.kernel_calls += op.is_kernel() && op.instruction >= 0 ? 1 : 0;
      facts.delegate_calls += op.node == 0 || op.kind == Kind::Delegate ? 1 : 0;
    }
  }
  return facts;
}

Repair::Needs needs_of(const Model& old_model, const Model& new_model) {
  const std::optional<executorch::Release> release = executorch::least_release(new_model);
  Repair::Needs needs{release ? release->name() : ""};
  if (executorch::xnnpack_release(old_model) < 0 && executorch::xnnpack_release(new_model) >= 0)
    needs.backends.emplace_back(executorch::kXnnpackBackend);
  return needs;
}

// Rewrites add nothing past the target, but neither do they remove what the old file had.
void note_missed_target(const Model& result, const FixOptions& options, Repair& repair) {
  const std::optional<executorch::Release> release = executorch::least_release(result);
  const int target = options.passes.runtime_minor;
  if (!release || std::pair(release->minor, release->patch) <= std::pair(target, 0)) return;
  repair.notes.push_back(
      fmt::format("Like the old file, it needs a later ExecuTorch than 1.{}: {}, for {}.", target,
                  release->name(), release->cause));
}

bool is_predicted_faster(const Model& old_model, const Model& new_model) {
  for (size_t i = 0; i < old_model.methods.size(); ++i) {
    if (predicted_times(old_model.methods[i]).total_ms() >
        kLeastPredictedGain * predicted_times(new_model.methods[i]).total_ms())
      return true;
  }
  return false;
}

Repair unchanged(const Model& model, const FixOptions& options, std::string reason) {
  Repair repair{.output = options.output,
                .unchanged_because = std::move(reason),
                .before = facts_of(model),
                .after = facts_of(model),
                .needs = needs_of(model, model),
                .check = {.max_error = 0}};
  note_missed_target(model, options, repair);
  return repair;
}

void add_notes(Repair& repair, const FixOptions& options) {
  if (static_cast<double>(repair.after.file_bytes) >
      kNotablyLarger * static_cast<double>(repair.before.file_bytes)) {
    repair.notes.push_back(fmt::format(
        "The file grew by {}, which holds {}.",
        format_bytes(static_cast<double>(repair.after.file_bytes - repair.before.file_bytes)),
        options.embed_data
            ? "the weights from the .ptd"
            : "values that were computed on every call, filters laid out for faster nodes, and "
              "XNNPACK's description of the graph"));
  }
  if (options.embed_data) repair.notes.emplace_back("The new file needs no .ptd.");
  repair.notes.emplace_back("An ETRecord of the old file does not apply to the new one.");
}

void require_known_passes(const std::set<std::string>& names) {
  const std::vector<std::string> for_pte = passes::pass_names();
  const std::vector<std::string> for_coreml = coreml::pass_names();
  std::vector<std::string> known = {"all"};
  for (const auto* some : {&for_pte, &for_coreml})
    known.insert(known.end(), some->begin(), some->end());
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    if (!nearest(name, known).empty())
      fail("--skip: there is no '{}'; {}", name, suggestion(name, known));
    fail("--skip: {} not in {{{},all}} for a .pte, or in {{{}}} for Core ML", name,
         join(for_pte, ","), join(for_coreml, ","));
  }
}

// Writes the rebuilt file to `candidate`, and says whether that is the one to keep.
Repair rebuild(const Model& old_model, const ModelOptions& model_options, const FixOptions& options,
               const std::string& candidate) {
  RepairCheck check(old_model, model_options, {options.tolerance, options.passes.allow_int8});
  for (const Graph& graph : old_model.methods) {
    if (graph.rewrite_obstacle.empty()) continue;
    return unchanged(
        old_model, options,
        fmt::format("{} cannot be rewritten, because {}", graph.name, graph.rewrite_obstacle));
  }

  Repair repair{
      .output = options.output, .changed = true, .is_rebuilt = true, .before = facts_of(old_model)};
  within(old_model.path, [&] {
    Model model = old_model;
    if (options.embed_data) passes::embed_data(model);
    passes::Options pass_options = options.passes;
    pass_options.runtime_minor =
        std::max(pass_options.runtime_minor, executorch::xnnpack_release(old_model));
    pass_options.run = model_options.run;
    repair.passes = passes::simplify(model, pass_options);
    executorch::write_pte(std::move(model), candidate);
  });
  const Model new_model = within(old_model.path + ": its repair cannot be read back", [&] {
    return executorch::read_pte(
        candidate, Bytes::map_file(candidate),
        options.embed_data ? std::vector<std::string>() : old_model.data_paths);
  });
  repair.after = facts_of(new_model);
  repair.needs = needs_of(old_model, new_model);
  const bool is_smaller = static_cast<double>(repair.after.file_bytes) * kNotablyLarger <
                          static_cast<double>(repair.before.file_bytes);
  const bool is_wanted = options.force || options.embed_data;
  if (!is_wanted && !is_smaller && !is_predicted_faster(old_model, new_model)) {
    return unchanged(old_model, options, "no rewrite would make it faster or smaller");
  }

  repair.check = check.run(new_model);
  for (const Timeable& both : check.timeable()) {
    if (!options.time || both.method != old_model.method(model_options.method).name) continue;
    repair.race = within(old_model.path, [&] {
      return race(both.old_program, both.new_program, both.inputs, both.run);
    });
  }
  if (!is_wanted && repair.race && repair.race->speedup.median < kClearlySlower &&
      repair.race->speedup.high < 1) {
    return unchanged(old_model, options,
                     fmt::format("the rewritten file ran at {:.2f}x of the old one's speed here",
                                 repair.race->speedup.median));
  }
  note_missed_target(new_model, options, repair);
  add_notes(repair, options);
  return repair;
}

}  // namespace

std::optional<size_t> calls_to_repay_load(const Race& race) {
  const double cost = race.second_load_ms - race.first_load_ms;
  const double gain = race.first_ms - race.second_ms;
  if (cost <= 0 || gain <= 0) return {};
  return static_cast<size_t>(std::ceil(cost / gain));
}

Repair fix(const ModelOptions& model_options, const FixOptions& options) {
  require_known_passes(options.passes.skip);
  if (is_coreml_model(model_options.path)) return fix_package(model_options, options);
  const Model old_model = open_model(model_options);
  if (options.parts > 1)
    fail("{}: is a .pte, and --split is for a Core ML package", old_model.path);
  if (options.allow_fp16 && !calls_coreml(old_model))
    fail("{}: holds no Core ML model, which is what --allow fp16 converts", old_model.path);
  std::vector<std::string> inputs = model_options.data_paths;
  inputs.insert(inputs.end(), {model_options.path, model_options.inputs.npz_path});
  require_safe_output(options.output, inputs);
  require_weights(old_model);

  std::optional<PayloadRepair> payloads;
  // A field that we do not know might point into the segments, which that repair moves.
  if (calls_coreml(old_model) && executorch::least_release(old_model))
    payloads.emplace(old_model, model_options, options);
  TempDir scratch;
  const std::string candidate = scratch.new_path(".pte");
  Repair repair = rebuild(old_model, model_options, options, candidate);
  const std::string& result = repair.is_rebuilt ? candidate : old_model.path;
  publish_file(payloads ? payloads->apply(result, repair) : result, options.output);
  return repair;
}

}  // namespace modelwhy
