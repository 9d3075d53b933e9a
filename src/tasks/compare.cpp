#include "tasks/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "device/interleaved.h"
#include "tasks/profile.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

const std::string& method_name_of(const Explanation& method) { return method.overview.method; }

bool ran_here(const Explanation& side) {
  return side.measurement && side.measurement->recorded_in.empty();
}

// One of the two files.
class ComparedFile {
 public:
  ComparedFile(const ModelOptions& options, bool may_run)
      : options_(options), whole_(explain(options, may_run, false)) {}

  const Whole<Explanation>& whole() const { return whole_; }
  const std::string& path() const { return options_.path; }

  std::optional<size_t> place_of(const std::string& name) const {
    const auto found = std::ranges::find(whole_.methods, name, method_name_of);
    if (name.empty() || found == whole_.methods.end()) return std::nullopt;
    return found - whole_.methods.begin();
  }

  // As it is without a run.
  Explanation predicted(size_t place) {
    const Explanation& timed = whole_.methods[place];
    if (!ran_here(timed)) return timed;
    if (!predicted_) predicted_ = explain(options_, false);
    Explanation method =
        *std::ranges::find(predicted_->methods, method_name_of(timed), method_name_of);
    method.overview.unconfined = timed.overview.unconfined;
    return method;
  }

  // For a method that ran here.
  const Subject& subject(size_t place) {
    if (!subjects_) subjects_ = open_subjects(options_);
    return *std::ranges::find(subjects_->methods, method_name_of(whole_.methods[place]),
                              [](const Subject& subject) { return subject.graph->name; });
  }

 private:
  const ModelOptions& options_;
  Whole<Explanation> whole_;
  std::optional<Whole<Explanation>> predicted_;
  std::optional<Subjects> subjects_;
};

using MethodPair = std::array<size_t, 2>;

// In the order of `b`.
std::vector<MethodPair> pair_methods(const ComparedFile& a, const ComparedFile& b,
                                     FileComparison& result) {
  const std::vector<Explanation>& of_a = a.whole().methods;
  const std::vector<Explanation>& of_b = b.whole().methods;
  std::vector<MethodPair> pairs;
  for (size_t i = 0; i < of_b.size(); ++i) {
    if (const auto twin = a.place_of(method_name_of(of_b[i]))) pairs.push_back({*twin, i});
  }
  if (pairs.empty()) {
    pairs.push_back({a.whole().main, b.whole().main});
    if (of_a.size() > 1 || of_b.size() > 1)
      result.notes.emplace_back(
          "The two share no method's name, so the main one of each is compared.");
  }
  for (const size_t side : {0, 1}) {
    const std::vector<Explanation>& methods = side == 0 ? of_a : of_b;
    for (size_t i = 0; i < methods.size(); ++i) {
      if (std::ranges::none_of(pairs, [&](const MethodPair& pair) { return pair[side] == i; }))
        (side == 0 ? result.only_before : result.only_after).push_back(method_name_of(methods[i]));
    }
  }
  return pairs;
}

TimeChange time_in_turns(const std::array<const Subject*, 2>& subjects) {
  std::vector<MethodToTime> contenders;
  const std::array models = {language_model_of(*subjects[0]), language_model_of(*subjects[1])};
  // Else one would read a whole prompt, and the other a token.
  const bool takes_one_token =
      models[0] && models[1] && models[0]->most_tokens() != models[1]->most_tokens();
  RunOptions run = subjects[0]->options.run;
  for (const Subject* subject : subjects) {
    const Graph& method = *subject->graph;
    contenders.push_back({program_of(*subject->pte, method),
                          example_inputs(*subject->pte, method, subject->options.inputs)});
    if (const auto& model = models.at(contenders.size() - 1); model && takes_one_token)
      contenders.back().inputs = model->call(contenders.back().inputs, model->some_tokens(1), 0);
    run.in_python = run.in_python || run_options_for(method, subject->options).in_python;
  }
  return time_interleaved(contenders, run).change();
}

// The findings of a whole file are shown with the main method.
Comparison compare_pair(ComparedFile& a, ComparedFile& b, const MethodPair& pair, bool is_main) {
  Explanation before = a.whole().methods[pair[0]];
  Explanation after = b.whole().methods[pair[1]];
  const std::string not_run = before.not_run.empty() ? after.not_run : before.not_run;
  if (!not_run.empty()) {
    before = a.predicted(pair[0]);
    after = b.predicted(pair[1]);
  }
  std::optional<TimeChange> in_turns;
  if (ran_here(before) && ran_here(after)) {
    in_turns = within(a.path() + " and " + b.path(), [&] {
      return time_in_turns({&a.subject(pair[0]), &b.subject(pair[1])});
    });
  }
  if (is_main) {
    std::ranges::copy(a.whole().findings, std::back_inserter(before.findings));
    std::ranges::copy(b.whole().findings, std::back_inserter(after.findings));
  }
  Comparison result = compare_methods(std::move(before), std::move(after), in_turns);
  if (in_turns) result.generation = generation_of({&a.subject(pair[0]), &b.subject(pair[1])});
  const auto drop_those_of = [](const ComparedFile& other, std::vector<Finding>& findings) {
    std::erase_if(findings, [&](const Finding& finding) {
      return std::ranges::count(other.whole().findings, finding.id, &Finding::id) > 0;
    });
  };
  drop_those_of(a, result.gained);
  drop_those_of(b, result.lost);
  if (!not_run.empty())
    result.notes.insert(result.notes.begin(), fmt::format("Neither was timed here. {}.", not_run));
  return result;
}

// Why the methods' times cannot be added up, if so.
std::string obstacle_to_total(const FileComparison& result) {
  for (const auto* names : {&result.only_before, &result.only_after}) {
    for (const std::string& name : *names) {
      if (result.workload.is_known() && result.workload.calls_of(name) > 0)
        return fmt::format("{} is called, and only one of the two has it", name);
    }
  }
  std::set<std::pair<bool, bool>> scales;
  for (const Comparison& method : result.methods) {
    if (result.calls_of(method) == 0 || method.is_idle()) continue;
    if (!method.ratio) return method_name_of(method.after) + " has no ratio of times";
    for (const Explanation* side : {&method.before, &method.after}) {
      if (const auto backend = uncosted_backend(side->ops))
        return fmt::format("the time in {} cannot be predicted", *backend);
    }
    scales.emplace(method.interval.has_value(), !method.interval && method.after.ops.planning);
  }
  return scales.size() > 1 ? "the methods' times cannot be compared" : "";
}

void add_total(FileComparison& result) {
  if (result.methods.size() == 1) return;
  result.no_total = obstacle_to_total(result);
  if (!result.no_total.empty()) return;
  std::vector<CalledChange> parts;
  for (const Comparison& method : result.methods) {
    if (result.calls_of(method) > 0 && !method.is_idle())
      parts.push_back({static_cast<const TimeChange&>(method), result.calls_of(method)});
  }
  result.total = total_change(parts);
}

auto worsening_of(const Comparison& method, size_t calls) {
  const bool is_slower = method.interval ? method.significant == true && method.ratio > 1
                                         : method.ratio > kLeastDifference;
  const double added_ms =
      is_slower && method.call_ms ? method.call_ms->at(1) - method.call_ms->at(0) : 0;
  return std::tuple(calls > 0, added_ms * static_cast<double>(std::max<size_t>(calls, 1)),
                    largest_cause(method.gained) != nullptr);
}

}  // namespace

FileComparison compare(const ModelOptions& before, const ModelOptions& after) {
  // A model is run only if the other side can be timed too.
  const bool may_run =
      before.may_run &&
      (before.run.device || (!is_coreml_model(before.path) && !is_coreml_model(after.path)));
  ComparedFile a(before, may_run);
  ComparedFile b(after, may_run);
  FileComparison result{.before = a.whole().overview,
                        .after = b.whole().overview,
                        .workload = (b.whole().workload.is_known() ? b : a).whole().workload};
  if (a.whole().workload.is_known() && a.whole().workload.calls != result.workload.calls &&
      b.whole().methods.size() > 1)
    result.notes.emplace_back("The two recorded different calls. Those of B count for both.");

  const std::vector<MethodPair> pairs = pair_methods(a, b, result);
  const MethodPair main = std::ranges::max(pairs, {}, [&](const MethodPair& pair) {
    return std::pair(pair[1] == b.whole().main, pair[0] == a.whole().main);
  });
  for (const MethodPair& pair : pairs)
    result.methods.push_back(compare_pair(a, b, pair, pair == main));
  std::ranges::stable_sort(result.methods, std::greater(), [&](const Comparison& method) {
    return worsening_of(method, result.calls_of(method));
  });
  result.main = std::ranges::find(result.methods, method_name_of(b.whole().methods[main[1]]),
                                  [](const Comparison& one) { return method_name_of(one.after); }) -
                result.methods.begin();
  add_total(result);
  return result;
}

FileComparison compare_with_outputs(const ModelOptions& before, const ModelOptions& after) {
  FileComparison result = compare(before, after);
  if (before.may_run && before.inputs.has_arrays())
    result.outputs = change_of_outputs(before, after);
  return result;
}

}  // namespace modelwhy
