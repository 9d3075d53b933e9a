#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <stdexcept>
#include <string>

#include "ir/op.h"
#include "ir/value.h"

namespace modelwhy::coreml {

// A repair does not give the old values.
class Mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A rewrite applies to an op, but cannot take this one. The message completes "because".
class Declined : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* reason) {
  if (!holds) throw Declined(reason);
}

// The error that a sum in another order may have, as for a .pte.
inline double rounding_limit(DType dtype) { return dtype == DType::F16 ? 1e-2 : 1e-4; }

// What the checks of one model have shown so far.
struct RegionVerifier {
  std::string pass;        // the one that is running
  bool may_round = false;  // it sums in another order, so last bits may differ

  size_t regions = 0;
  bool has_run_whole = false;
  int64_t sampled = 0;  // random elements, in all regions
  double max_error = 0;
  double tolerance = 0;  // the widest that was applied
  // By pass and reason, the values whose ops were not changed.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> left_alone;
  // In the function at hand, by an op's first output: why no pass took it.
  std::map<ValueId, std::string> declined;
  std::set<std::string> passed;  // regions, so that one that is repeated is evaluated once

  // Throws Mismatch if `error` is over `limit`.
  void judge(const std::string& value, double error, double limit);
  void leave_alone(const std::string& value, const std::string& reason) {
    left_alone[{pass, reason}].insert(value);
  }
};

}  // namespace modelwhy::coreml
