#include "verify/player.h"

#include <utility>

#include "device/timeout.h"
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

}  // namespace modelwhy
