#pragma once

#include "rules/runtime/diagnose.h"

namespace modelwhy::runtime_rules {

// A rule that explains part of a call lowers those ops or the stalls in `times`, and
// gets its time, share and severity from that. Any other sets its own severity.
struct Rule {
  RuleDoc doc;
  std::optional<Finding> (*find)(const Context&, OpTimes& times);
};

constexpr Severity severity_of_share(double share) {
  return share >= kHighShare     ? Severity::High
         : share >= kMediumShare ? Severity::Medium
                                 : Severity::Low;
}

extern const Rule kTooManyThreads;
extern const Rule kBusyDevice;
extern const Rule kSlowRuntime;
extern const Rule kSlowLoad;
extern const Rule kTimeOutsideModel;

}  // namespace modelwhy::runtime_rules
