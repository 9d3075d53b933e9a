#pragma once

#include <span>

#include "analysis/decoder.h"
#include "device/runner.h"

namespace modelwhy {

// How an app gives tokens to a decoder or a recurrence. The model must outlive it.
class LanguageModel {
 public:
  struct Sessions {
    Runner::Session step;
    Runner::Session reader;

    const Runner::Session& for_tokens(int64_t count) const { return count > 1 ? reader : step; }
  };

  // Nothing unless `step` takes a single token.
  static std::optional<LanguageModel> of(const Model& model, const Graph& step);

  const Model& model() const { return *model_; }
  const Graph& step() const { return *step_; }
  int64_t most_tokens() const { return (*reader_)[reader_->inputs[tokens_]].elements(); }
  // How many of these tokens the next call takes.
  int64_t first_chunk_of(int64_t tokens) const;
  bool is_recurrent() const { return recurrence_.has_value(); }
  std::optional<int64_t> context() const;

  // A method that is both the step and the reader is loaded once, and so has one cache.
  Sessions load(Runner& runner) const;
  // Any of its vocabulary, the same each time.
  std::vector<double> some_tokens(int64_t count) const;
  // The inputs of a call: `like`, with these tokens from that position on.
  Values call(Values like, std::span<const double> tokens, int64_t position) const;
  // Hands a recurrence the states that a call returned.
  void carry(const Values& outputs, Values& inputs) const;

 private:
  LanguageModel(const Model& model, const Graph& step)
      : model_(&model), step_(&step), reader_(&step) {}

  const Model* model_;
  const Graph* step_;
  const Graph* reader_;  // the method that takes the most tokens in a call; it may be the step
  size_t tokens_ = 0;    // its place among the inputs
  std::optional<analysis::Decoder> decoder_;
  std::optional<analysis::Recurrence> recurrence_;
};

}  // namespace modelwhy
