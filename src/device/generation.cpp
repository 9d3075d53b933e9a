#include "device/generation.h"

#include <algorithm>
#include <chrono>

#include "base/progress.h"
#include "profile/ratio_rounds.h"

namespace modelwhy {
namespace {

constexpr int64_t kPromptTokens = 128;
// Of a prompt that takes more calls, so many are timed, evenly spread.
constexpr size_t kMostTimedCalls = 4;
constexpr size_t kMostRounds = 40;
constexpr std::chrono::milliseconds kTimeForEach{600};

class Speaker {
 public:
  Speaker(Runner& runner, const ModelToTime& timed, int64_t prompt)
      : runner_(runner),
        model_(timed.model),
        inputs_(timed.inputs),
        tokens_(model_.some_tokens(prompt)),
        sessions_(model_.load(runner)) {
    for (int64_t at = 0; at < prompt; at += chunks_.back().second)
      chunks_.emplace_back(at, model_.first_chunk_of(prompt - at));
    prompt_ms();  // the first calls plan memory
  }

  int64_t prompt_calls() const { return std::ssize(chunks_); }

  double prompt_ms() {
    const size_t timed = std::min(chunks_.size(), kMostTimedCalls);
    double ms = 0;
    for (size_t i = 0; i < timed; ++i) {
      const auto& [position, count] = chunks_[(2 * i + 1) * chunks_.size() / (2 * timed)];
      ms += times_of(position, count, 1)[0];
    }
    return ms * static_cast<double>(chunks_.size()) / static_cast<double>(timed);
  }

  // The first call may follow one of another size.
  double token_ms(int64_t position) { return times_of(position, 1, 2)[1]; }

 private:
  std::vector<double> times_of(int64_t position, int64_t count, int calls) {
    const Runner::Session& session = sessions_.for_tokens(count);
    runner_.set_inputs(session, model_.call(inputs_, std::span(tokens_).first(count), position));
    return runner_.call(session, calls);
  }

  Runner& runner_;
  const LanguageModel& model_;
  const Values& inputs_;
  std::vector<double> tokens_;
  LanguageModel::Sessions sessions_;
  std::vector<std::pair<int64_t, int64_t>> chunks_;  // their positions and lengths
};

}  // namespace

std::vector<Generation> measure_generation(const std::vector<ModelToTime>& models,
                                           const RunOptions& options) {
  const Progress progress("Timing a prompt and the tokens after it");
  int64_t prompt = kPromptTokens;
  std::vector<MethodFile> programs;
  for (const auto& [model, inputs] : models) {
    prompt = std::min(prompt, std::max<int64_t>(model.context().value_or(INT64_MAX) / 2, 1));
    programs.push_back(program_of(model.model(), model.step()));
  }
  Runner runner(options);
  runner.start(programs);
  std::vector<Speaker> speakers;
  speakers.reserve(models.size());
  for (const ModelToTime& model : models) speakers.emplace_back(runner, model, prompt);

  Samples prompts(models.size());
  Samples tokens(models.size());
  const auto end = std::chrono::steady_clock::now() + kTimeForEach * models.size();
  for (size_t round = 0;
       round < kFewestRounds || (round < kMostRounds && std::chrono::steady_clock::now() < end);
       ++round) {
    for (size_t i = 0; i < speakers.size(); ++i) {
      prompts[i].push_back(speakers[i].prompt_ms());
      tokens[i].push_back(speakers[i].token_ms(
          std::min(prompt, models[i].model.context().value_or(INT64_MAX) - 1)));
    }
  }
  const std::vector<PairedTime> prompt_times = times_in_rounds(prompts);
  const std::vector<PairedTime> token_times = times_in_rounds(tokens);
  std::vector<Generation> results;
  for (size_t i = 0; i < speakers.size(); ++i) {
    results.push_back({prompt, speakers[i].prompt_calls(), prompt_times[i], token_times[i]});
    const int64_t context = models[i].model.context().value_or(0);
    for (const int64_t position : std::set<int64_t>{0, context / 4, context / 2, context - 1}) {
      if (context > 0)
        results.back().steps.push_back(
            {position, std::min(speakers[i].token_ms(position), speakers[i].token_ms(position))});
    }
  }
  return results;
}

}  // namespace modelwhy
