#include "verify/loaded.h"

#include "executorch/writer.h"
#include "graph/elements.h"
#include "run/timeout.h"

namespace modelwhy {

Values real_results(Runner& runner, const Runner::Session& session, const Values& inputs) {
  Values results = runner.run(session, inputs);
  for (Value& result : results) result = as_real(result);
  return results;
}

Loaded::Loaded(Program program, const RunOptions& options)
    : program_(std::move(program)),
      options_(options),
      runner_(options),
      session_(runner_->load(program_)) {}

Values Loaded::run(const Values& inputs) {
  try {
    return real_results(runner_.value(), session_, inputs);
  } catch (const Timeout&) {
    is_stuck_ = true;
    throw;
  }
}

void Loaded::reload() {
  // Python takes seconds to start, so its runner is kept if it lives. A bundled one is not trusted
  // after a call that may have written past a tensor.
  bool is_kept = options_.in_python && !std::exchange(is_stuck_, false);
  try {
    if (is_kept) runner_.value().unload(session_);
  } catch (const Error&) {
    is_kept = false;
  }
  if (!is_kept) runner_.emplace(options_);
  session_ = runner_.value().load(program_);
}

Program write_alone(const Model& model, Graph method, const std::string& path) {
  Program program{path, model.data_paths, method.name};
  method.metadata.clear();
  executorch::write_pte({.methods = {std::move(method)}, .named_data = model.named_data}, path);
  return program;
}

}  // namespace modelwhy
