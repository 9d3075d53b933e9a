#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <stdexcept>
#include <string>

namespace modelwhy::coreml {

// A repair does not give the old values.
class Mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What the checks of one model have shown so far.
struct RegionVerifier {
  std::string pass;  // the one that is running

  size_t regions = 0;
  int64_t sampled = 0;  // random elements, in all regions
  double max_error = 0;
  double tolerance = 0;  // the widest that was applied
  // By pass and reason, the values whose ops were not changed.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> left_alone;
  std::set<std::string> passed;  // regions, so that one that is repeated is evaluated once

  // Throws Mismatch if `error` is over `limit`.
  void judge(const std::string& value, double error, double limit);
  void leave_alone(const std::string& value, const std::string& reason) {
    left_alone[{pass, reason}].insert(value);
  }
};

}  // namespace modelwhy::coreml
