#include "tasks/fix_choices.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/error.h"
#include "base/progress.h"
#include "base/sha256.h"
#include "cost/executorch_time.h"
#include "device/taps.h"
#include "passes/simplify/constant_choice.h"
#include "verify/segments.h"

namespace modelwhy {
namespace {

constexpr double kShareOfTimeForLayers = 0.75;  // the rest is for the whole model

std::string name_of_file(const std::string& path) { return std::filesystem::path(path).filename(); }

std::string digest_of(const Model& model) { return sha256_hex(Bytes::map_file(model.path)); }

int64_t total_of(const tune::Selection& selection, int64_t tune::Trial::*bytes) {
  int64_t total = 0;
  for (const auto& [point, trial] : selection) total += trial->*bytes;
  return total;
}

}  // namespace

std::optional<tune::PlanFile> plan_to_follow(const Model& model, const ModelOptions& model_options,
                                             const FixOptions& options) {
  if (options.plan_path.empty() || options.tune || !model_options.target.empty()) return {};
  tune::PlanFile plan = tune::read_plan(options.plan_path);
  if (plan.sha256 != digest_of(model)) {
    fail("{}: is the plan for {}{}, not for {}; make a new one with --tune", options.plan_path,
         plan.model == name_of_file(model.path) ? "another " : "", plan.model, model.path);
  }
  return plan;
}

FormChooser::FormChooser(const Model& old_model, const ModelOptions& model_options,
                         const FixOptions& options, CandidateWriter& writer, RepairVerifier& check)
    : old_model_(old_model),
      model_options_(model_options),
      options_(options),
      writer_(writer),
      check_(check),
      target_(load_target(model_options.target)),
      methods_(old_model.methods.size()) {}

void FormChooser::survey(const Skips& skips) {
  const Progress progress("Listing the forms of layers");
  for (size_t i = 0; i < methods_.size(); ++i)
    methods_[i].trials = within(
        old_model_.path, [&] { return tune::trials_of(writer_.ledger_of(i, skips[i]).offers); });
}

void FormChooser::follow(const tune::PlanFile& plan, size_t index) {
  const auto forms = plan.methods.find(old_model_.methods[index].name);
  if (forms == plan.methods.end()) return;
  Method& method = methods_[index];
  for (const auto& choice : forms->second) {
    const auto trial = std::ranges::find_if(method.trials, [&](const tune::Trial& one) {
      return one.form.name == choice.second && std::ranges::count(one.points, choice.first) > 0;
    });
    if (trial == method.trials.end()) {
      fail(
          "{}: op {} ({}) has no form '{}'; give the flags that the plan was made with, or make a "
          "new one with --tune",
          options_.plan_path, choice.first.site, choice.first.layer, choice.second);
    }
    method.selection[choice.first] = &*trial;
  }
  writer_.set_plan(index, forms->second);
}

void FormChooser::choose(const Skips& skips, const std::optional<tune::PlanFile>& plan) {
  const auto start = model_options_.run.working_time();
  for (size_t i = 0; i < methods_.size(); ++i) {
    std::set<passes::ChoicePoint> points;
    for (const passes::Offer& offer :
         within(old_model_.path, [&] { return writer_.ledger_of(i, skips[i]).offers; }))
      points.insert(offer.point);
    choices_.offered += points.size();
  }
  choices_.by = plan                            ? "plan"
                : options_.tune                 ? "clock"
                : model_options_.target.empty() ? ""
                                                : "target";
  if (choices_.by.empty()) return;
  choices_.plan_path = options_.plan_path;
  survey(skips);
  if (plan) {
    for (const auto& [name, forms] : plan->methods)
      within(options_.plan_path, [&] { old_model_.method(name); });
    for (size_t i = 0; i < methods_.size(); ++i) follow(*plan, i);
    return;
  }
  if (!options_.tune)
    std::tie(choices_.target, choices_.target_source) = std::tie(target_.name, target_.source);
  const Candidate plain = writer_.write(skips);
  int64_t spare_bytes = writer_.most_bytes() - static_cast<int64_t>(plain.model.file_bytes);
  auto left =
      std::ranges::count_if(methods_, [](const Method& method) { return !method.trials.empty(); });
  const std::chrono::duration<double> seconds(options_.tune_seconds * kShareOfTimeForLayers);
  for (size_t i = 0; i < methods_.size(); ++i) {
    Method& method = methods_[i];
    if (method.trials.empty()) continue;
    method.room = {spare_bytes, -writer_.predicted_excess(plain, i)};
    std::set<passes::ChoicePoint> cramped;
    for (const tune::Trial& trial : method.trials)
      cramped.insert(trial.points.begin(), trial.points.end());
    std::erase_if(method.trials,
                  [&](const tune::Trial& trial) { return !method.room.admits(trial); });
    for (const tune::Trial& trial : method.trials) {
      for (const passes::ChoicePoint& point : trial.points) cramped.erase(point);
    }
    choices_.too_large += cramped.size();
    tune::predict(method.trials, target_);
    if (options_.tune) {
      const auto now = model_options_.run.working_time();
      const auto share =
          std::chrono::duration_cast<tune::Deadline::duration>((start + seconds - now) / left--);
      choices_.untimed += within(old_model_.path, [&] {
        return tune::time_trials(method.trials, model_options_.run, now + share);
      });
    }
    settle(i, skips);
    spare_bytes -= total_of(method.selection, &tune::Trial::stored_bytes);
  }
}

// How much of its weights a model reads from memory is not known from its layers alone, so a clock
// is given plans for several prices of a byte.
void FormChooser::settle(size_t index, const Skips& skips) {
  Method& method = methods_[index];
  writer_.set_plan(index, {});
  const auto at_price = [&](double share) {
    return tune::select(method.trials, method.room, share / target_.memory_gb_per_s / 1e6);
  };
  if (options_.tune) {
    std::vector<tune::Selection> selections;
    for (const double share : {1.5, 0.5, 0.0}) {
      const tune::Selection selection = at_price(share);
      if (!selection.empty() && std::ranges::count(selections, selection) == 0)
        selections.push_back(selection);
    }
    within(old_model_.path, [&] { confirm(index, skips, selections); });
  } else {
    const int64_t weights = passes::constant_bytes(writer_.graph_of(index, skips[index]));
    const double before =
        predicted_times(writer_.graph_of(index, skips[index]), target_).total_ms();
    method.selection = at_price(0);
    if (static_cast<double>(weights + total_of(method.selection, &tune::Trial::stored_bytes)) >
        target_.cache_mb * 1e6)
      method.selection = at_price(1);
    writer_.set_plan(index, tune::plan_of(method.selection));
    const double after = predicted_times(writer_.graph_of(index, skips[index]), target_).total_ms();
    method.gain = {.ratio = after / before, .call_ms = {{before, after}}};
    if (after >= before) method.selection.clear();
  }
  writer_.set_plan(index, tune::plan_of(method.selection));
}

// Keeps the selection under which the whole method is fastest, if that is surely faster than none.
void FormChooser::confirm(size_t index, const Skips& skips,
                          const std::vector<tune::Selection>& selections) {
  Method& method = methods_[index];
  method.selection.clear();
  const std::optional<Values> inputs = selections.empty() ? std::nullopt : check_.inputs_of(index);
  if (!inputs) return;
  TempDir scratch;
  std::vector<MethodToTime> contenders;
  const auto enter = [&](const tune::Selection& selection) {
    const Progress progress("Writing the model in its fastest forms");
    writer_.set_plan(index, tune::plan_of(selection));
    contenders.push_back(
        {write_alone(old_model_, segments_of(writer_.graph_of(index, skips[index])),
                     scratch.new_path(".pte")),
         *inputs});
  };
  enter({});
  std::ranges::for_each(selections, enter);
  const InterleavedTiming timing = time_interleaved(contenders, model_options_.run, Aim::Verdict);
  const auto best =
      std::ranges::min_element(timing.entries, {}, &InterleavedTiming::Entry::call_ms);
  constexpr double kLeastGain = 1.015;
  if (best->ratio.value * kLeastGain > 1 || best->ratio.high > kLeastGain) return;
  const size_t winner = best - timing.entries.begin();
  method.selection = selections[winner - 1];
  method.gain = timing.change(winner);
}

bool FormChooser::take_more_exact(size_t index, const Skips& skips) {
  Method& method = methods_[index];
  int most = 0;
  for (const auto& [point, trial] : method.selection)
    most = std::max(most, trial->form.inexactness);
  if (most == 0 || choices_.by == "plan" || choices_.by == "memory") return false;
  method.room.inexactness = most - 1;
  settle(index, skips);
  return true;
}

bool FormChooser::take_smaller(std::optional<size_t> only, const Skips& skips) {
  bool has_shrunk = false;
  for (size_t i = 0; i < methods_.size() && choices_.by != "plan" && choices_.by != "memory"; ++i) {
    Method& method = methods_[i];
    if (method.selection.empty() || only.value_or(i) != i) continue;
    constexpr int64_t kLeastCut = 1 << 20;
    int64_t& room = only ? method.room.memory_bytes : method.room.file_bytes;
    room -= std::max(room / 4, kLeastCut);
    settle(i, skips);
    has_shrunk = true;
  }
  return has_shrunk;
}

bool FormChooser::take_leanest(const Skips& skips) {
  if (choices_.by == "plan" || choices_.by == "memory") return false;
  if (choices_.by.empty()) survey(skips);
  bool has_changed = false;
  for (size_t i = 0; i < methods_.size(); ++i) {
    Method& method = methods_[i];
    tune::predict(method.trials, target_);
    std::vector<tune::Selection> selections = tune::lean_selections(method.trials);
    selections.insert(selections.begin(), tune::Selection());
    if (selections.size() == 1 && method.selection.empty()) continue;
    std::vector<std::pair<int64_t, double>> costs;
    for (const tune::Selection& selection : selections) {
      writer_.set_plan(i, tune::plan_of(selection));
      const Candidate trial = writer_.write(skips);
      costs.emplace_back(std::max<int64_t>(writer_.predicted_excess(trial, i), 0),
                         predicted_times(trial.model.methods[i], target_).total_ms());
    }
    const tune::Selection& best = selections[std::ranges::min_element(costs) - costs.begin()];
    has_changed = std::exchange(method.selection, best) != best || has_changed;
    method.gain.reset();
    writer_.set_plan(i, tune::plan_of(best));
  }
  if (has_changed) choices_.by = "memory";
  return has_changed;
}

Choices FormChooser::choices_of(const std::optional<Candidate>& candidate) const {
  Choices choices = choices_;
  for (size_t i = 0; candidate && i < methods_.size(); ++i) {
    const std::string& name = old_model_.methods[i].name;
    std::map<const tune::Trial*, size_t> rows;
    for (const auto& [point, form] : candidate->chosen[i]) {
      const tune::Trial& trial = *methods_[i].selection.at(point);
      const auto [entry, is_new] = rows.try_emplace(&trial, choices.rows.size());
      if (is_new) choices.rows.push_back({name, point.layer, form});
      Choices::Row& row = choices.rows[entry->second];
      ++row.count;
      row.added_bytes += trial.stored_bytes;
      if (trial.after_ms) row.layer_ms = {trial.before_ms, *trial.after_ms};
    }
    if (const auto& gain = methods_[i].gain; gain && !rows.empty())
      choices.gains.push_back({name, *gain});
  }
  return choices;
}

tune::PlanFile FormChooser::plan_of(const std::optional<Candidate>& candidate) const {
  tune::PlanFile plan{name_of_file(old_model_.path), digest_of(old_model_),
                      options_.tune ? "--tune" : "--target " + target_.name, options_.max_growth};
  for (size_t i = 0; candidate && i < methods_.size(); ++i)
    plan.methods[old_model_.methods[i].name] = candidate->chosen[i];
  return plan;
}

}  // namespace modelwhy
