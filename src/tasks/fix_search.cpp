#include "tasks/fix_search.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "device/measure.h"
#include "passes/pass.h"
#include "size/memory.h"
#include "tasks/coreml_payloads.h"
#include "tasks/fix_limit.h"
#include "tasks/fix_precisions.h"

namespace modelwhy {
namespace {

// A gain that no clock could show is not worth the risk and the stale ETRecord.
constexpr double kLeastPredictedGain = kLeastDifference;
constexpr double kNotablySmaller = 0.95;

std::string growth_text(int64_t before, int64_t after) {
  return fmt::format("from {} to {}", format_bytes(static_cast<double>(before)),
                     format_bytes(static_cast<double>(after)));
}

// Rounded up, as --max-growth reads it.
std::string flag_to_allow(int64_t growth) {
  constexpr int64_t kMegabyte = 1'000'000;
  constexpr int64_t kMargin = 4;
  return fmt::format("--max-growth {}MB", (growth + growth / kMargin) / kMegabyte + 1);
}

// In a file for Core ML, --allow fp16 is for that part.
quantize::Allowed lossy_part_of(const FixOptions& options, const Model& model) {
  quantize::Allowed allowed = options.lossy;
  const passes::Skip& skip = options.passes.skip;
  allowed.int4 &= !skip.has("int4");
  allowed.int8 &= !skip.has("int8");
  allowed.fp16 &= !skip.has("fp16") && !calls_coreml(model);
  allowed.fp16_weights &= !skip.has("fp16-weights");
  return allowed;
}

bool does_work(const Graph& graph) {
  return std::ranges::any_of(
      graph.ops, [](const Op& op) { return op.kind < Kind::View || op.kind == Kind::Delegate; });
}

// "0.82x of its old speed here (0.79 to 0.85)"
std::string speed_text(const Ratio& time, std::string_view whose) {
  const Ratio speed = time.inverse();
  return fmt::format("{:.2f}x of {} speed here ({:.2f} to {:.2f})", speed.value, whose, speed.low,
                     speed.high);
}

}  // namespace

RepairSearch::RepairSearch(const Model& old_model, const ModelOptions& model_options,
                           const FixOptions& options)
    : old_model_(old_model),
      model_options_(model_options),
      options_(options),
      lossy_(lossy_part_of(options, old_model)),
      samples_(lossy_.any() ? given_samples(old_model, model_options) : std::vector<Calls>()),
      is_wanted_(options.force || options.passes.embed_data || options.max_context ||
                 !options.max_shapes.empty()),
      check_(old_model, model_options, {options.tolerance, options.passes.allow_padding}),
      writer_(old_model, model_options, options),
      chooser_(old_model, model_options, options, writer_, check_),
      skips_(old_model.methods.size(), options.passes.skip),
      blame_(old_model, writer_, skips_) {
  lossy_.runtime_minor = writer_.runtime_minor();
  lossy_.xnnpack = writer_.may_add_xnnpack();
  // Its transforms would magnify the rounding of narrow numbers.
  for (passes::Skip& skip : skips_) {
    if (lossy_.int8 || lossy_.fp16) skip.passes.emplace(passes::kWinograd.info.name);
  }
}

bool RepairSearch::is_smaller(const Candidate& candidate) const {
  return static_cast<double>(candidate.model.file_bytes) <
         kNotablySmaller * static_cast<double>(old_model_.file_bytes);
}

bool RepairSearch::is_leaner(const Candidate& candidate, size_t method) const {
  return size::is_notably_less(predicted_peak(candidate.model, method),
                               predicted_peak(old_model_, method));
}

double RepairSearch::predicted_gain(const Candidate& candidate, size_t method) const {
  const double before = predicted_times(old_model_.methods[method]).total_ms();
  const double after = predicted_times(candidate.model.methods[method]).total_ms();
  return before == after ? 1 : before / after;
}

bool RepairSearch::is_predicted_to_gain(const Candidate& candidate) const {
  for (size_t i = 0; i < skips_.size(); ++i) {
    if (predicted_gain(candidate, i) > kLeastPredictedGain || candidate.has_unseen_gain(i) ||
        is_leaner(candidate, i))
      return true;
  }
  return is_smaller(candidate);
}

// Returns whether there were any.
bool RepairSearch::spare_methods_without_gain(const Candidate& candidate) {
  const double least = is_smaller(candidate) ? 1 / kLeastPredictedGain : kLeastPredictedGain;
  bool has_spared = false;
  for (size_t i = 0; i < skips_.size(); ++i) {
    if (candidate.passes[i].empty() || candidate.has_unseen_gain(i) || is_leaner(candidate, i) ||
        predicted_gain(candidate, i) > least)
      continue;
    skips_[i].passes.insert("all");
    has_spared = true;
  }
  return has_spared;
}

// If it does not, a pass or a form has been left out.
bool RepairSearch::passes_check(const Candidate& candidate, Repair& repair) {
  try {
    repair.check = check_.run(candidate.model);
    return true;
  } catch (const CheckFailed& failure) {
    if (chooser_.take_more_exact(old_model_.method_index(failure.method), skips_)) return false;
    const auto fails_too = [&](const Candidate& trial) {
      try {
        check_.run(trial.model);
        return false;
      } catch (const CheckFailed& other) {
        return other.method == failure.method;
      }
    };
    if (!blame_.leave_out_culprit(candidate, {"", failure.method, "check", failure.cause},
                                  fails_too, repair))
      throw;
    return false;
  }
}

// Returns a method that takes too much. Untimed, only those are run that may.
std::optional<size_t> RepairSearch::measure_peaks(const Candidate& candidate,
                                                  Repair& repair) const {
  const Progress progress("Measuring memory");
  for (const Timeable& both : check_.timeable()) {
    const size_t method = old_model_.method_index(both.method);
    const bool may_exceed = !options_.max_memory && writer_.predicted_excess(candidate, method) > 0;
    if (!does_work(old_model_.methods[method]) || (!options_.time && !may_exceed)) continue;
    const auto peak_of = [&](const MethodFile& program) {
      return measure_memory(program, both.inputs, both.run).added_bytes;
    };
    const Repair::Peak peak{peak_of(both.old_program), peak_of(both.new_program)};
    repair.methods[method].peak = peak;
    if (!options_.max_memory && peak.after > peak.before + writer_.spare_memory(peak.before))
      return method;
  }
  return {};
}

MemoryFit RepairSearch::fit_of_old() const {
  return within(old_model_.path, [&] {
    return memory_fit_of(old_model_, check_.timeable(), &Timeable::old_program,
                         options_.max_memory.value_or(0));
  });
}

// If it does not, the next candidate takes less. Throws DoesNotFit if none can.
bool RepairSearch::fits(const Candidate& candidate, Repair& repair) {
  if (!options_.max_memory) return true;
  MemoryFit fit = within(old_model_.path, [&] {
    return memory_fit_of(candidate.model, check_.timeable(), &Timeable::new_program,
                         *options_.max_memory);
  });
  fit.slowdown = candidate.slowdown;
  repair.memory = fit;
  if (fit.peak_bytes <= fit.limit_bytes) {
    may_be_slower_ = fit_of_old().peak_bytes > fit.limit_bytes;
    return true;
  }
  if (!candidate.is_least) {
    writer_.save_more(fit.peak_bytes - fit.limit_bytes);
    return false;
  }
  if (!least_ || fit.peak_bytes < least_->second.peak_bytes) least_ = {candidate.model, fit};
  writer_.forget_measurements();
  if (!chooser_.take_leanest(skips_))
    refuse_for_memory(old_model_.path, least_->first, least_->second);
  return false;
}

// Returns why the file is not worth writing, if the clock says so.
std::string RepairSearch::time_methods(const Candidate& candidate, Repair& repair) const {
  std::optional<Ratio> best;
  bool has_unseen_gain = false;
  for (const Timeable& both : check_.timeable()) {
    const size_t method = old_model_.method_index(both.method);
    if (!does_work(old_model_.methods[method])) continue;
    const InterleavedTiming timed = time_interleaved(
        {{both.old_program, both.inputs}, {both.new_program, both.inputs}}, both.run, Aim::Verdict);
    repair.methods[method].timing = timed;
    const Ratio& ratio = timed.entries[1].ratio;
    if (!best || ratio.value < best->value) best = ratio;
    has_unseen_gain =
        has_unseen_gain || candidate.has_unseen_gain(method) || is_leaner(candidate, method);
    const bool is_for_phones = repair.precisions && (lossy_.fp16 || lossy_.fp16_weights);
    const bool is_judged = !options_.force && !may_be_slower_ && !is_for_phones &&
                           !(chooser_.is_for_elsewhere() && !candidate.chosen[method].empty());
    if (is_judged && ratio.value > 1 && ratio.is_significant()) {
      return fmt::format("in the rewritten file, {} ran at {}", both.method,
                         speed_text(ratio, "its old"));
    }
  }
  if (is_wanted_ || repair.precisions || has_unseen_gain || !best || best->value < 1 ||
      is_smaller(candidate))
    return "";
  return "the rewritten file ran at " + speed_text(*best, "the old one's");
}

void RepairSearch::time_generation(const Candidate& candidate, Repair& repair) const {
  for (const Timeable& both : check_.timeable()) {
    const size_t method = old_model_.method_index(both.method);
    const auto before = LanguageModel::of(old_model_, old_model_.methods[method]);
    const auto after = LanguageModel::of(candidate.model, candidate.model.methods[method]);
    if (!before || !after || !both.is_whole) continue;
    repair.methods[method].generation = within(old_model_.path, [&] {
      return measure_generation({{*before, both.inputs}, {*after, both.inputs}}, both.run);
    });
  }
}

std::optional<Candidate> RepairSearch::run(Repair& repair,
                                           const std::optional<tune::PlanFile>& plan) {
  if (options_.max_memory)
    is_wanted_ |= size::peak_of_all_methods(old_model_) + size::caller_bytes(old_model_) >
                  *options_.max_memory;
  chooser_.choose(skips_, plan);
  if (lossy_.any() && exact_repair(Goal::Soundness, repair)) {
    if (std::optional<Candidate> candidate = lossy_repair(repair)) return candidate;
  }
  std::optional<Candidate> candidate = exact_repair(Goal::Gain, repair);
  if (candidate || !options_.max_memory) return candidate;
  // The old file stays only if a measurement agrees that it fits.
  if (check_.timeable().empty())
    check_.run(writer_.write(Skips(skips_.size(), {.passes = {"all"}})).model);
  const MemoryFit old = repair.memory.emplace(fit_of_old());
  if (old.peak_bytes <= old.limit_bytes) return {};
  if (!std::exchange(is_wanted_, true)) candidate = exact_repair(Goal::Gain, repair);
  if (!candidate) refuse_for_memory(old_model_.path, old_model_, old);
  return candidate;
}

// These two set the entry's reason, and return its cause, if a lossy candidate is not to be
// written.
std::string RepairSearch::fault_in_outputs(const Candidate& candidate, Repair::LeftOut& entry,
                                           Repair& repair) {
  entry.reason = "check";
  if (!repair.precisions)
    return "with the layers that --pin names, the outputs are past the tolerance";
  try {
    check_.run(candidate.model, true);
  } catch (const CheckFailed& failure) {
    entry.method = failure.method;
    return failure.cause;
  }
  return "";
}

std::string RepairSearch::fault_in_costs(const Candidate& candidate, Repair::LeftOut& entry,
                                         Repair& repair) {
  entry.reason = "memory";
  if (const auto method =
          within(old_model_.path, [&] { return measure_peaks(candidate, repair); })) {
    const auto [before, after] = repair.methods[*method].peak.value_or(Repair::Peak());
    return fmt::format("the peak memory of {} would grow {} (see {})", repair.methods[*method].name,
                       growth_text(before, after), flag_to_allow(after - before));
  }
  entry.reason = "time";
  const std::string loss =
      options_.time ? within(old_model_.path, [&] { return time_methods(candidate, repair); }) : "";
  return loss.empty() ? "" : loss + " (see --force)";
}

std::optional<Candidate> RepairSearch::lossy_repair(Repair& repair) {
  std::vector<Graph> methods;
  methods.reserve(skips_.size());
  for (size_t i = 0; i < skips_.size(); ++i) methods.push_back(writer_.graph_of(i, skips_[i]));
  std::optional<PrecisionChooser> chooser;
  within(old_model_.path, [&] {
    chooser.emplace(old_model_, model_options_, options_, lossy_, methods, std::move(samples_),
                    check_);
  });
  if (!chooser->had_choice()) {
    repair.notes.emplace_back(
        "No layer could be narrowed. None can whose weights are small, quantized already, or in a "
        ".ptd (see --allow embed-data); nor can a grouped convolution among float layers.");
    return {};
  }
  Repair::LeftOut entry{lossy_.int4   ? "int4"
                        : lossy_.int8 ? "int8"
                        : lossy_.fp16 ? "fp16"
                                      : "fp16-weights",
                        "", "check", "even one layer takes the outputs past the tolerance"};
  if (chooser->is_lossy()) {
    for (size_t i = 0; i < methods.size(); ++i) methods[i] = chooser->method(i);
    Candidate candidate;
    do {
      candidate = writer_.write(skips_, methods);
      repair.precisions = within(old_model_.path, [&] { return chooser->judge(candidate.model); });
      entry.cause = fault_in_outputs(candidate, entry, repair);
    } while (entry.cause.empty() && !fits(candidate, repair));
    for (size_t i = 0; i < skips_.size(); ++i)
      std::ranges::move(chooser->passes(i), std::back_inserter(candidate.passes[i]));
    if (entry.cause.empty()) entry.cause = fault_in_costs(candidate, entry, repair);
    if (entry.cause.empty()) {
      std::ranges::move(chooser->notes(), std::back_inserter(repair.notes));
      return candidate;
    }
  }
  repair.precisions.reset();
  repair.left_out.push_back(std::move(entry));
  return {};
}

std::optional<Candidate> RepairSearch::exact_repair(Goal goal, Repair& repair) {
  repair.unchanged_because.clear();
  const auto give_up = [&](std::string reason) {
    repair.unchanged_because = std::move(reason);
    return std::nullopt;
  };
  const auto is_too_large = [&](const Candidate& trial) {
    return std::cmp_greater(trial.model.file_bytes, writer_.most_bytes());
  };
  while (true) {
    Candidate candidate = writer_.write(skips_);
    repair.methods.clear();
    for (const Graph& graph : old_model_.methods) repair.methods.push_back({graph.name});
    if (goal == Goal::Gain && !is_wanted_ && !is_predicted_to_gain(candidate)) {
      return give_up(repair.left_out.empty() ? "no rewrite would make it faster or smaller"
                                             : "the rewrites that would help were left out");
    }
    if (goal == Goal::Gain && !options_.force && !(options_.max_memory && is_wanted_) &&
        spare_methods_without_gain(candidate))
      continue;

    if (is_too_large(candidate)) {
      if (chooser_.take_smaller({}, skips_)) continue;
      const auto bytes = static_cast<int64_t>(candidate.model.file_bytes);
      // The flag must also cover the peak, and weights are held twice while they load.
      const std::string cause =
          fmt::format("the file would grow {} (see {})", growth_text(writer_.old_bytes(), bytes),
                      flag_to_allow(2 * (bytes - writer_.old_bytes())));
      if (blame_.leave_out_culprit(candidate, {"", "", "size", cause}, is_too_large, repair))
        continue;
      return give_up(cause);
    }
    if (!passes_check(candidate, repair)) continue;
    if (goal == Goal::Soundness) return candidate;
    if (!fits(candidate, repair)) continue;

    if (const auto method =
            within(old_model_.path, [&] { return measure_peaks(candidate, repair); })) {
      if (chooser_.take_smaller(method, skips_)) continue;
      const Repair::Method& measured = repair.methods[*method];
      const auto [before, after] = measured.peak.value_or(Repair::Peak());
      if (writer_.correct_prediction(candidate, *method,
                                     after - before - writer_.spare_memory(before)))
        continue;
      const std::string cause = fmt::format(
          "the peak memory of {} would grow {}, for a predicted speedup of {:.1f}x (see {})",
          measured.name, growth_text(before, after), predicted_gain(candidate, *method),
          flag_to_allow(after - before));
      const auto takes_too_much = [&](const Candidate& trial) {
        return writer_.predicted_excess(trial, *method) > 0;
      };
      if (takes_too_much(candidate) &&
          blame_.leave_out_culprit(candidate, {"", measured.name, "memory", cause}, takes_too_much,
                                   repair))
        continue;
      return give_up(cause);
    }
    if (!options_.time) return candidate;
    const std::string loss =
        within(old_model_.path, [&] { return time_methods(candidate, repair); });
    if (loss.empty()) return candidate;
    return give_up(loss);
  }
}

}  // namespace modelwhy
