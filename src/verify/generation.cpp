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

GenerationCheck::GenerationCheck(const LanguageModel& first, Values example, int64_t chunk,
                                 bool is_single, const RunOptions& options)
    : chunk_(chunk), options_(options) {
  const auto script = script_for(first, chunk);
  const std::vector<double> tokens = first.some_tokens(chunk * std::ssize(script));
  const int64_t at_once = is_single || first.is_recurrent() ? 1 : first.most_tokens();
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

Verdict GenerationCheck::judge(const LanguageModel& other, const Tolerances& limits) {
  const Progress progress("Checking a prompt and the tokens after it");
  Reference& reference = reference_.value();
  std::vector<Values> results;
  // Within a passage there is nothing to compare.
  for (const Reference::Record& record : reference.records()) results.push_back(record.outputs);
  {
    Runner runner(options_);
    const Runner::Session step = runner.load(program_of(other.model(), other.step()));
    const Runner::Session reader = &other.reader() == &other.step()
                                       ? step
                                       : runner.load(program_of(other.model(), other.reader()));
    for (const Passage& passage : passages_) {
      const Values inputs = other.call(reference.records()[passage.first_call].call.inputs,
                                       passage.tokens, passage.position);
      results[passage.last_call] =
          real_results(runner, passage.tokens.size() > 1 ? reader : step, inputs);
    }
  }
  return modelwhy::judge(reference, results, limits);
}

}  // namespace modelwhy
