#pragma once

#include "profile/ratio.h"

// When a timing in rounds may stop.
namespace modelwhy {

enum class Aim {
  Figure,   // a narrow interval
  Verdict,  // to know that a program is no slower than the first
};

struct Effort {
  size_t rounds = 0;
  double seconds = 0;
  bool has_long_calls = false;
};

constexpr size_t kFewestRounds = 3;

bool has_enough_rounds(const Ratio& ratio, const Effort& spent, Aim aim);

}  // namespace modelwhy
