#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/coreml/record.h"

namespace modelwhy::coreml {

// An op in the planner's own terms. It has several backends for the CPU.
struct BackendOp {
  std::string type;
  std::string name;
  std::string selected;
  std::set<std::string> supported;
  std::map<std::string, double> estimate_ms;
  std::map<std::string, std::string> refusal;
};

// A device that no op mentions was not among the compute units.
Record record_of(std::string format, const std::vector<BackendOp>& ops);

}  // namespace modelwhy::coreml
