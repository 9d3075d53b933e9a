#pragma once

#include <optional>

#include "run/runner.h"

namespace modelwhy {

// Makes a call, and gives its complex results as floats.
Values real_results(Runner& runner, const Runner::Session& session, const Values& inputs);

// One method in a runner of its own.
class Loaded {
 public:
  Loaded(Program program, const RunOptions& options);

  Values run(const Values& inputs);
  // After a call has failed. The method's states start anew.
  void reload();

 private:
  Program program_;
  RunOptions options_;
  std::optional<Runner> runner_;
  Runner::Session session_;
  bool is_stuck_ = false;
};

// Writes a graph made from one of the model's methods as a program of its own.
Program write_alone(const Model& model, Graph method, const std::string& path);

}  // namespace modelwhy
