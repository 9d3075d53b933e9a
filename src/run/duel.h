#pragma once

#include <array>

#include "profile/ratio.h"
#include "run/runner.h"

namespace modelwhy {

struct Contender {
  Program program;
  Values inputs;
};

struct Duel {
  Ratio ratio;  // the second's time over the first's
  std::array<double, 2> call_ms{};
};

// Where a load puts its buffers can move a model's time by a few percent for as long as it stays
// loaded. So both are loaded anew for each of several rounds, and the rounds are the samples.
Duel duel(const std::array<Contender, 2>& contenders, const RunOptions& options);

}  // namespace modelwhy
