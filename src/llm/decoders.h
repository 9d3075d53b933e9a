#pragma once

#include "device/runner.h"
#include "passes/pipeline.h"

// The repairs of a file's language models.
namespace modelwhy::llm {

// A method that reads a prompt.
struct Prefill {
  std::string method;
  std::string step;    // the one-token method that it was made of; the same, unless it is recurrent
  int64_t tokens = 0;  // at most, or if it is recurrent, exactly
  bool serves_text_runner = false;

  bool is_recurrent() const { return method != step; }
};

struct DecoderRepairs {
  std::vector<std::vector<passes::PassResult>> passes;  // by method of the old file
  std::vector<Prefill> prefills;
  std::vector<std::string> notes;  // on what was declined
};

// Changes the model's methods, and may add some. `skips` are for those that it has.
DecoderRepairs repair_decoders(Model& model, const std::vector<passes::Skip>& skips,
                               const passes::Options& options, const RunOptions& run);

// Whether filled-cache could rewrite this simplified method of `old_model`, if its masks are
// causal.
bool may_read_filled_slots(const Model& old_model, Graph method, bool allow_kernels);

// Those that an app must have linked to run the model.
std::set<std::string> linked_kernels_of(const Model& model);

// Whether a repair may change what the method of this name states.
bool is_runner_setting(const std::string& method);

}  // namespace modelwhy::llm
