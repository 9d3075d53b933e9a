#pragma once

#include "device/language_model.h"
#include "verify/reference.h"
#include "verify/verdict.h"

namespace modelwhy {

// Has two language models read prompts and go on token by token: across the edges of chunks, at the
// first and last positions of the cache, and again from position 0. Each reads in the largest
// chunks that it takes, and they are compared wherever both have given scores.
class GenerationCheck {
 public:
  // `example` is a call that the first one takes. The other's chunks have up to `chunk` tokens.
  GenerationCheck(const LanguageModel& first, const Values& example, int64_t chunk,
                  const RunOptions& options);

  int64_t chunk() const { return chunk_; }
  size_t calls() const { return reference_->records().size(); }
  // Throws an Error if `other` does not run. A lossy one must be about as close to the first in
  // chunks as it is token by token.
  Verdict judge(const LanguageModel& other, const Tolerances& limits);

 private:
  // Tokens that one call of the other model takes.
  struct Passage {
    int64_t position = 0;
    std::vector<double> tokens;
    size_t first_call = 0;  // of the first model
    size_t last_call = 0;
  };

  // For each call of the first model. Within a passage they are that model's own.
  std::vector<Values> results_of(const LanguageModel& other, bool is_token_by_token);
  double mean_error_of(const std::vector<Values>& results) const;

  int64_t chunk_;
  RunOptions options_;
  std::vector<Passage> passages_;
  std::optional<Reference> reference_;
};

}  // namespace modelwhy
