#pragma once

#include "device/language_model.h"
#include "profile/ratio.h"

namespace modelwhy {

// How fast a language model reads and writes.
struct Generation {
  struct Step {
    int64_t position = 0;
    double ms = 0;
  };

  int64_t prompt_tokens = 0;
  int64_t prompt_calls = 0;
  PairedTime prompt;               // the time to the first token, with the model loaded
  PairedTime token;                // the next after the prompt
  std::vector<Step> steps;         // across the cache; none for a recurrence
  std::optional<double> least_ms;  // to read a token's weights from memory

  double prompt_rate() const { return 1e3 * static_cast<double>(prompt_tokens) / prompt.ms; }
  double token_rate() const { return 1e3 / token.ms; }
};

struct ModelToTime {
  LanguageModel model;
  Values inputs;  // of any call that it takes
};

// In turns, with one prompt for all. The ratios are to the first.
std::vector<Generation> measure_generation(const std::vector<ModelToTime>& models,
                                           const RunOptions& options);

}  // namespace modelwhy
