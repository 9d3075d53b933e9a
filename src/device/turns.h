#pragma once

#include "device/runner.h"
#include "profile/profile.h"

namespace modelwhy {

// A loaded method that is timed in turns with others, so that the machine's drift hits all alike.
struct TimedMethod {
  TimedMethod(Runner& its_runner, const MethodFile& program, const Values& inputs);

  Runner* runner;
  Runner::Session session;
  double first_call_ms = 0;
  std::vector<double> turns;  // the time of a call in each
};

void take_turns(std::vector<TimedMethod>& timed_methods, double budget_ms, size_t least);

// Of each timed_method, as times_in_turns() gives them.
std::vector<double> call_times(const std::vector<TimedMethod>& timed_methods);

// Beyond this, a measurement makes do with very few calls.
constexpr double kLongCallMs = 2000;

int calls_within(double budget_ms, double call_ms, int least, int most);

}  // namespace modelwhy
