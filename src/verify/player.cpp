#include "verify/player.h"

#include <utility>

#include "device/timeout.h"
#include "formats/executorch/writer.h"
#include "ir/elements.h"

namespace modelwhy {

Values real_results(Runner& runner, const Runner::Session& session, const Values& inputs) {
  Values results = runner.run(session, inputs);
  for (Value& result : results) result = as_real(result);
  return results;
}

void Player::load(const MethodFile& program) {
  unload();
  std::unique_ptr<Runner> runner =
      runner_ ? std::move(runner_) : std::make_unique<Runner>(options_);
  session_ = runner->load(program);
  runner_ = std::move(runner);
}

Values Player::run(const Values& inputs) {
  try {
    return real_results(*runner_, session_.value(), inputs);
  } catch (const Timeout&) {
    session_.reset();
    runner_.reset();
    throw;
  }
}

void Player::unload() {
  const std::optional<Runner::Session> session = std::exchange(session_, {});
  if (!options_.in_python) runner_.reset();
  try {
    if (runner_ && session) runner_->unload(*session);
  } catch (const Error&) {
    runner_.reset();
  }
}

MethodFile write_alone(const Model& model, Graph method, const std::string& path) {
  MethodFile program{path, model.data_paths, method.name};
  method.metadata.clear();
  executorch::write_pte({.methods = {std::move(method)}, .named_data = model.named_data}, path);
  return program;
}

}  // namespace modelwhy
