#pragma once

#include "profile/ratio_rounds.h"
#include "run/runner.h"

namespace modelwhy {

struct Contender {
  Program program;
  Values inputs;
};

struct Race {
  struct Entry {
    double call_ms = 0;
    double load_ms = 0;
    Ratio ratio;  // exactly `call_ms` over the first entry's
  };

  int threads = 0;
  std::vector<Entry> entries;  // in the order of the contenders

  TimeChange change(size_t entry = 1) const {
    return measured_change(entries[entry].ratio, {entries[0].call_ms, entries[entry].call_ms});
  }
};

// Times two or more programs in turns on one thread pool. Where a load puts its buffers can move a
// model's time by a few percent for as long as it stays loaded. So all are loaded anew for each of
// several rounds, and the rounds are the samples.
Race race(const std::vector<Contender>& contenders, const RunOptions& options,
          Aim aim = Aim::Figure);

}  // namespace modelwhy
