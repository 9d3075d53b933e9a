#pragma once

#include <map>
#include <string>
#include <vector>

#include "device/remote/chip.h"

namespace modelwhy {

// Follows a device's clock and temperature by the readings of its sensors.
class HeatWatch {
 public:
  using Readings = std::map<std::string, std::string>;  // by path

  explicit HeatWatch(const Chip& chip);

  // Of the files to read.
  const std::vector<std::string>& patterns() const { return patterns_; }
  // `timed_ms` of work were timed since the last readings, and `busy_ms` right before these.
  void take(const Readings& readings, double timed_ms = 0, double busy_ms = 0);
  void note_pause(double seconds) { conditions_.paused_s += seconds; }

  // At the last readings.
  bool is_throttled() const { return is_throttled_; }
  Conditions conditions() const;

 private:
  std::vector<std::string> patterns_;
  std::map<std::string, double> best_limits_;  // the highest that each cluster's clock was allowed
  std::map<std::string, double> top_clocks_;   // and that it has by design
  std::vector<double> clocks_mhz_;
  std::vector<double> clock_shares_;  // of its top, of the cluster that was nearest to it
  bool is_throttled_ = false;
  double timed_ms_ = 0;
  double throttled_ms_ = 0;
  Conditions conditions_;
};

}  // namespace modelwhy
