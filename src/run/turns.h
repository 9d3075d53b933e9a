#pragma once

#include "profile/profile.h"
#include "run/runner.h"

namespace modelwhy {

// A loaded method that is timed in turns with others, so that the machine's drift hits all alike.
struct Entrant {
  Entrant(Runner& its_runner, const Program& program, const Values& inputs);

  Runner* runner;
  Runner::Session session;
  double first_call_ms = 0;
  std::vector<double> turns;  // the time of a call in each
};

void take_turns(std::vector<Entrant>& entrants, double budget_ms, size_t least);

// Of each entrant, as times_in_turns() gives them.
std::vector<double> call_times(const std::vector<Entrant>& entrants);

// Beyond this, a measurement makes do with very few calls.
constexpr double kLongCallMs = 2000;

int calls_within(double budget_ms, double call_ms, int least, int most);

}  // namespace modelwhy
