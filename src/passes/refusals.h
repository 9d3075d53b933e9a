#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"
#include "rewrite/ledger.h"

namespace modelwhy::passes {

// Slow ops of one type that a pass leaves alone for one reason.
struct RefusedOps {
  std::string method;
  std::string type;
  std::string pass;
  std::string reason;
  size_t count = 0;
  double share = 0;  // of a call of the old method

  // "convolution (2 ops), because its weight is computed at run time"
  std::string describe() const;
};

// Those that take `least_share` of a call or more, costliest first.
std::vector<RefusedOps> costly_refusals(const Graph& graph, const std::map<OpId, Refusal>& refusals,
                                        const OpTimes& times, double least_share);

}  // namespace modelwhy::passes
