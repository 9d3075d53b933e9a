#pragma once

#include "device/runner.h"
#include "profile/ratio_rounds.h"

namespace modelwhy {

struct MethodToTime {
  MethodFile program;
  Values inputs;
};

struct InterleavedTiming {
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
InterleavedTiming time_interleaved(const std::vector<MethodToTime>& contenders,
                                   const RunOptions& options, Aim aim = Aim::Figure);

}  // namespace modelwhy
