#pragma once

#include <optional>
#include <string>

#include "budget/budget.h"
#include "tasks/explain.h"
#include "tasks/size.h"

namespace modelwhy {

struct Reading {
  std::optional<double> value;
  std::optional<Basis> basis;  // none for what the file itself gives
  std::string obstacle;        // why there is no value
};

// Reads the figures that a budget limits. It runs nothing, so the same files give the same figures.
class Gauges {
 public:
  Gauges(const Explanation& explanation, ModelOptions options);

  Reading read(budget::Metric metric);
  // Those that are known of a finding. A predicted time is that of the model without its evidence.
  budget::Costs costs_of(const std::string& id);

 private:
  const SizeAccount& size();
  const Explanation& predicted();
  Reading planned_memory();
  Reading delegated_share() const;
  Reading ane_share() const;
  Reading device_switches() const;

  const Explanation& explanation_;
  ModelOptions options_;
  std::optional<SizeAccount> size_;
  std::optional<Explanation> predicted_;
};

// A backend that the model calls and the cost model cannot see into, unless its calls were timed.
std::optional<std::string> uncosted_backend(const OpTable& ops);

}  // namespace modelwhy
