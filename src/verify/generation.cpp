#include "verify/generation.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/progress.h"

namespace modelwhy {
namespace {

// Pairs of a position and a number of tokens.
std::vector<std::pair<int64_t, int64_t>> script_for(const LanguageModel& model, int64_t chunk) {
  const std::optional<int64_t> context = model.context();
  if (!context) return {{0, chunk}, {chunk, 1}, {chunk + 1, chunk}, {2 * chunk + 1, 1}, {0, chunk}};
  const int64_t few = std::min<int64_t>(chunk, 5);
  // Single tokens go past an edge of the slots that filled-cache reads.
  const int64_t prompt = chunk > 1 ? chunk : 18;
  std::vector<std::pair<int64_t, int64_t>> script;
  for (int64_t position = 0; position < prompt; position += chunk)
    script.emplace_back(position, chunk);
  script.insert(script.end(), {{prompt, few},
                               {prompt + few, 1},
                               {prompt + few + 1, 1},
                               {*context - few - 1, few},
                               {*context - 1, 1},
                               {*context - few, few},
                               {0, 1},
                               {1, few},
                               {few + 1, 1}});
  std::erase_if(script, [&](const std::pair<int64_t, int64_t>& part) {
    return part.first < 0 || part.first + part.second > *context;
  });
  return script;
}

}  // namespace

GenerationCheck::GenerationCheck(const LanguageModel& first, const Values& example, int64_t chunk,
                                 const RunOptions& options)
    : chunk_(chunk), options_(options) {
  const auto script = script_for(first, chunk);
  const std::vector<double> tokens = first.some_tokens(chunk * std::ssize(script));
  const int64_t at_once = first.is_recurrent() ? 1 : first.most_tokens();
  std::vector<TrialCall> calls;
  std::set<size_t> restarts;
  for (const auto& [position, count] : script) {
    const auto own = std::span(tokens).subspan(passages_.size() * chunk, count);
    const size_t first_call = calls.size();
    if (position == 0) restarts.insert(first_call);
    for (int64_t at = 0; at < count; at += at_once) {
      calls.push_back(
          {first.call(example, own.subspan(at, std::min(at_once, count - at)), position + at),
           TrialCall::Role::Given,
           fmt::format("{} from position {}",
                       count == 1 ? "a token" : fmt::format("{} tokens", count), position)});
    }
    passages_.push_back({position, {own.begin(), own.end()}, first_call, calls.size() - 1});
  }
  reference_.emplace(first.model(), first.step(), program_of(first.model(), first.step()), options,
                     std::move(calls),
                     [&](const Reference::Record& last, size_t call, Values& inputs) {
                       if (!restarts.contains(call)) first.carry(last.outputs, inputs);
                     });
}

std::vector<Values> GenerationCheck::results_of(const LanguageModel& other,
                                                bool is_token_by_token) {
  const auto& records = reference_.value().records();
  std::vector<Values> results(records.size());
  std::ranges::transform(records, results.begin(), &Reference::Record::outputs);
  Runner runner(options_);
  const LanguageModel::Sessions sessions = other.load(runner);
  for (const auto& [position, tokens, first_call, last_call] : passages_) {
    Values inputs = records[first_call].call.inputs;
    const int64_t count = is_token_by_token ? 1 : std::ssize(tokens);
    for (int64_t at = 0; at < std::ssize(tokens); at += count) {
      inputs = other.call(std::move(inputs), std::span(tokens).subspan(at, count), position + at);
      results[last_call] = real_results(runner, sessions.for_tokens(count), inputs);
      other.carry(results[last_call], inputs);
    }
  }
  return results;
}

double GenerationCheck::mean_error_of(const std::vector<Values>& results) const {
  double sum = 0;
  for (const Passage& passage : passages_)
    sum += reference_.value().records()[passage.last_call].measures.at(0).largest(
        results[passage.last_call].at(0));
  return sum / static_cast<double>(passages_.size());
}

Verdict GenerationCheck::judge(const LanguageModel& other, const Tolerances& limits) {
  const Progress progress("Checking a prompt and the tokens after it");
  const std::vector<Values> results = results_of(other, false);
  Verdict verdict = modelwhy::judge(reference_.value(), results, limits);
  if (!limits.is_lossy || !verdict.fault.empty()) return verdict;
  // A last bit moves an int8 step, so the two ways round apart: by 7% of SmolLM2's largest score.
  constexpr double kMostOverSingle = 1.5;
  constexpr double kLeastError = 1e-3;
  const double chunked = mean_error_of(results);
  const double single = mean_error_of(results_of(other, true));
  if (!(chunked <= kMostOverSingle * single + kLeastError))
    verdict.fault =
        fmt::format("its scores are off by {:.2g} of their size, and token by token by {:.2g}",
                    chunked, single);
  return verdict;
}

}  // namespace modelwhy
