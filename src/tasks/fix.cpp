#include "tasks/fix.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>

#include "backends/other_backend.h"
#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "device/confinement.h"
#include "formats/executorch/release.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "passes/memory.h"
#include "passes/pass.h"
#include "tasks/coreml_fix.h"
#include "tasks/coreml_payloads.h"
#include "tasks/fix_bounds.h"
#include "tasks/fix_limit.h"
#include "tasks/fix_search.h"
#include "tasks/input_files.h"
#include "tasks/subject.h"
#include "tasks/whole.h"

namespace modelwhy {
namespace {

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

// Prim ops are in every build.
std::set<std::string> kernels_of(const Model& model) {
  std::set<std::string> names;
  for (const Graph& method : model.methods) {
    for (const Op& op : method.ops) {
      if (op.is_kernel() && op.kind < Kind::View && !executorch::is_prim_op(op.name))
        names.insert(op.name);
    }
  }
  return names;
}

Repair::Needs needs_of(const Model& old_model, const Model& new_model) {
  const std::optional<executorch::Release> release = executorch::least_release(new_model);
  Repair::Needs needs{release ? release->name() : ""};
  if (executorch::xnnpack_release(old_model) < 0 && executorch::xnnpack_release(new_model) >= 0)
    needs.backends.emplace_back(executorch::kXnnpackBackend);
  std::ranges::set_difference(kernels_of(new_model), kernels_of(old_model),
                              std::back_inserter(needs.kernels));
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

void keep_unchanged(const Model& model, const FixOptions& options, Repair& repair) {
  repair.after = repair.before;
  repair.needs = needs_of(model, model);
  repair.check = {.max_error = 0};
  note_missed_target(model, options, repair);
}

void add_notes(const FixOptions& options, Repair& repair) {
  const auto tables =
      std::ranges::find(repair.passes, passes::kTables.name, &passes::PassResult::name);
  if (tables != repair.passes.end() && !options.max_memory) {
    repair.notes.push_back(
        fmt::format("To save memory, {} on every call, which costs some time "
                    "(see --max-growth).",
                    count_of(tables->count, "convolution builds its pointer table",
                             "convolutions build their pointer tables")));
  }
  if (repair.choices.rows.empty() &&
      static_cast<double>(repair.after.file_bytes) >
          kNotablyLarger * static_cast<double>(repair.before.file_bytes)) {
    repair.notes.push_back(fmt::format(
        "The file grew by {}, which holds {}.",
        format_bytes(static_cast<double>(repair.after.file_bytes - repair.before.file_bytes)),
        options.passes.embed_data
            ? "the weights from the .ptd"
            : "values that were computed on every call, filters laid out for faster nodes, and "
              "XNNPACK's description of the graph"));
  }
  if (options.passes.embed_data) repair.notes.emplace_back("The new file needs no .ptd.");
  repair.notes.emplace_back("An ETRecord of the old file does not apply to the new one.");
}

void note_padding(const passes::Options& options, Repair& repair) {
  if (std::ranges::count(repair.passes, passes::kPadding.info.name, &passes::PassResult::name) >
      0) {
    repair.notes.push_back(fmt::format(
        "A call now takes time for the real length of its input, not for the padding{}. Give a "
        "typical input with --inputs to time that.",
        options.allow_padding ? ", where outputs may be zeros" : ""));
  } else if (options.allow_padding || (options.allow_kernels && !options.allow_methods)) {
    repair.notes.push_back(fmt::format(
        "No padding is skipped. {}", !options.allow_kernels ? "That also needs --allow kernels."
                                     : options.allow_padding
                                         ? "No mask was shown to hide most of the work."
                                         : "If padded positions are output, add --allow padding."));
  }
}

void require_known_passes(const passes::Skip& skip) {
  const std::vector<std::string> known = skippable_passes();
  for (const std::string& name : skip.passes) {
    if (std::ranges::count(known, name) == 0)
      fail("--skip: there is no '{}'; {}", name,
           suggestion(name, known, "give one of " + join(known, ",")));
  }
}

void require_lossy_flags(const ModelOptions& model_options, const FixOptions& options) {
  if (!options.lossy.any() && (options.has_named_limit() || !options.pins.empty()))
    fail("{} is for a lossy repair; add --allow int8, int4, fp16 or fp16-weights",
         options.has_named_limit() ? "a --tolerance with a name" : "--pin");
  if (options.accuracy.contains(Measure::Metric) &&
      !(model_options.metric && model_options.inputs.has_arrays()))
    fail("--tolerance metric= needs samples, and a function of yours, which only Python can give");
}

void require_safe_plan(const FixOptions& options, const std::vector<std::string>& inputs) {
  require_safe_output(options.plan_path, inputs);
  tune::require_replaceable(options.plan_path);
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(options.plan_path)) ==
      std::filesystem::weakly_canonical(std::filesystem::absolute(options.output)))
    fail("{}: cannot be both the plan and the output", options.plan_path);
}

// Returns the file to publish, which lives as long as `search`. Sets `plan_text` if a plan is to be
// saved.
std::string rebuild(const Model& old_model, RepairSearch& search, const FixOptions& options,
                    const std::optional<tune::PlanFile>& plan, Repair& repair,
                    std::string& plan_text) {
  const auto stuck = std::ranges::find_if(
      old_model.methods, [](const Graph& graph) { return !graph.rewrite_obstacle.empty(); });
  std::optional<Candidate> candidate;
  if (stuck == old_model.methods.end()) {
    try {
      candidate = search.run(repair, plan);
    } catch (const Uncheckable& obstacle) {
      repair.unchanged_because = obstacle.reason;
    }
  } else {
    repair.unchanged_because =
        fmt::format("{} cannot be rewritten, because {}", stuck->name, stuck->rewrite_obstacle);
  }
  search.writer().add_refusals(repair);
  repair.choices = search.chooser().choices_of(candidate);
  if (!plan && !options.plan_path.empty())
    plan_text = tune::plan_text(search.chooser().plan_of(candidate));
  repair.unconfined = why_runs_were_unconfined();

  if (!search.writer().may_add_xnnpack()) {
    repair.notes.push_back(
        fmt::format("The file was made for {}, and its app may lack XNNPACK. If it has that too, "
                    "--allow backends hands it the ops that run on CPU kernels.",
                    executorch::other_backend(old_model)));
  }
  if (const size_t layers = search.writer().unstored_weights(); layers > 0) {
    repair.notes.push_back(
        fmt::format("The weights of {} are still computed on every call, since storing them would "
                    "make the file too large (see --max-growth).",
                    count_of(layers, "layer")));
  }
  if (!candidate && !repair.bounds.empty())
    throw CheckFailed(fmt::format("{}: its bounds were not lowered, and nothing was written: {}",
                                  old_model.path, repair.unchanged_because));
  if (!candidate && options.max_memory && !repair.memory) {
    const MemoryFit fit = repair.memory.emplace(
        memory_fit_of(old_model, {}, &Timeable::old_program, *options.max_memory));
    if (fit.peak_bytes > fit.limit_bytes)
      throw DoesNotFit(fmt::format("{}: does not fit in --max-memory, and nothing was written: {}",
                                   old_model.path, repair.unchanged_because));
  }
  if (!candidate) {
    keep_unchanged(old_model, options, repair);
    return old_model.path;
  }
  repair.changed = repair.is_rebuilt = true;
  repair.passes = candidate->all_passes();
  repair.bands = candidate->bands;
  repair.prefills = candidate->prefills;
  std::ranges::copy(candidate->notes, std::back_inserter(repair.notes));
  if (options.time) search.time_generation(*candidate, repair);
  repair.after = facts_of(candidate->model);
  repair.needs = needs_of(old_model, candidate->model);
  note_missed_target(candidate->model, options, repair);
  add_notes(options, repair);
  return candidate->model.path;
}

// Puts first the methods that took most of the workload in the old file, and adds up the timed
// ones.
void weigh_methods(const Model& old_model, Repair& repair) {
  std::map<std::string, std::tuple<bool, bool, double>> costs;
  std::vector<CalledChange> parts;
  for (const auto& [name, timing, peak, generation] : repair.methods) {
    const size_t calls = repair.workload.calls_of(name);
    const double ms =
        timing ? timing->entries[0].call_ms : predicted_times(old_model.method(name)).total_ms();
    costs[name] = {timing.has_value(), calls > 0,
                   ms * static_cast<double>(std::max<size_t>(calls, 1))};
    if (timing && calls > 0) parts.push_back({timing->change(), calls});
  }
  std::ranges::stable_sort(repair.methods, std::greater(),
                           [&](const Repair::Method& method) { return costs.at(method.name); });
  if (repair.is_rebuilt && repair.workload.is_known()) repair.total = total_change(parts);
}

}  // namespace

std::vector<std::string> skippable_passes() {
  std::vector<std::string> names = {"all"};
  for (const auto& all : {passes::all_passes(), coreml::all_passes()}) {
    for (const passes::PassInfo& pass : all) {
      if (std::ranges::count(names, pass.name) == 0) names.emplace_back(pass.name);
    }
  }
  return names;
}

std::optional<size_t> calls_to_repay_load(const InterleavedTiming& timing) {
  const double cost = timing.entries[1].load_ms - timing.entries[0].load_ms;
  const double gain = timing.entries[0].call_ms - timing.entries[1].call_ms;
  if (cost <= 0 || gain <= 0) return {};
  return static_cast<size_t>(std::ceil(cost / gain));
}

Repair fix(const ModelOptions& model_options, FixOptions options) {
  require_known_passes(options.passes.skip);
  require_lossy_flags(model_options, options);
  if (is_coreml_model(model_options.path)) {
    if (!options.plan_path.empty())
      fail("{}: is a Core ML model, and --plan is for a .pte", model_options.path);
    if (options.max_memory)
      fail(
          "{}: is a Core ML model, whose memory the device plans, and --max-memory is for a .pte; "
          "--allow unmeasured makes large activations in bands",
          model_options.path);
    if (!options.max_shapes.empty() || options.max_context)
      fail(
          "{}: is a Core ML model, and --max-shape and --max-context are for a .pte; --shape "
          "freezes one size",
          model_options.path);
    if (model_options.workload.is_known()) open_subject(model_options);  // which checks its names
    if (options.tune) return tune_package(model_options, options);
    return model_options.run.device && options.time ? fix_and_time_package(model_options, options)
                                                    : fix_package(model_options, options);
  }
  Model old_model = open_model(model_options);
  std::vector<Repair::Bound> bounds = lower_bounds(old_model, model_options, options);
  std::vector<std::string> names(old_model.methods.size());
  std::ranges::transform(old_model.methods, names.begin(), &Graph::name);
  require_methods(model_options.workload, old_model.path, names);
  if (options.parts > 1)
    fail("{}: is a .pte, and --split is for a Core ML package", old_model.path);
  for (const Pin& pin : options.pins) {
    if (!pin.method.empty()) within("--pin " + pin.text, [&] { old_model.method(pin.method); });
  }
  std::vector<std::string> inputs = input_files(model_options);
  const std::optional<tune::PlanFile> plan = plan_to_follow(old_model, model_options, options);
  options.passes.narrows_later =
      options.lossy.int8 || options.lossy.fp16 || options.lossy.fp16_weights;
  if (plan) {
    options.max_growth = options.max_growth.or_more(plan->max_growth);
    inputs.push_back(options.plan_path);
  } else if (!options.plan_path.empty()) {
    require_safe_plan(options, inputs);
  }
  require_safe_output(options.output, inputs);
  require_weights(old_model);

  std::optional<PayloadRepair> payloads;
  // A field that we do not know might point into the segments, which that repair moves.
  if (calls_coreml(old_model) && executorch::least_release(old_model))
    payloads.emplace(old_model, model_options, options);
  Repair repair{.output = options.output,
                .before = facts_of(old_model),
                .bounds = std::move(bounds),
                .main_method = old_model.method(model_options.method).name,
                .is_narrowed = !model_options.method.empty(),
                .workload = model_options.workload};
  repair.machine = model_options.run.machine();
  RepairSearch search(old_model, model_options, options);
  std::string plan_text;
  const std::string result = rebuild(old_model, search, options, plan, repair, plan_text);
  note_padding(options.passes, repair);
  weigh_methods(old_model, repair);
  publish_file(payloads ? payloads->apply(result, repair) : result, options.output, inputs);
  if (!plan_text.empty()) publish_text(plan_text, options.plan_path, inputs);
  return repair;
}

}  // namespace modelwhy
