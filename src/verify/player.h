#pragma once

#include <memory>
#include <optional>

#include "device/taps.h"

namespace modelwhy {

// Makes a call, and gives its complex results as floats.
Values real_results(Runner& runner, const Runner::Session& session, const Values& inputs);

// Runs one method at a time. The bundled runtime starts anew for each, since a call may have
// written past a tensor. Python takes seconds to start, so its runner is kept while it lives.
class Player {
 public:
  explicit Player(RunOptions options) : options_(std::move(options)) {}

  // In place of the last method. After a call has failed, load again.
  void load(const MethodFile& program);
  Values run(const Values& inputs);
  void unload();

 private:
  RunOptions options_;
  std::unique_ptr<Runner> runner_;
  std::optional<Runner::Session> session_;
};

}  // namespace modelwhy
