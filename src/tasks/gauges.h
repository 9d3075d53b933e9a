#pragma once

#include <optional>
#include <string>

#include "budget/budget.h"
#include "device/generation.h"
#include "tasks/explain.h"
#include "tasks/size.h"

namespace modelwhy {

struct Reading {
  std::optional<double> value;
  std::optional<Basis> basis;  // none for what the file itself gives
  std::string obstacle;        // why there is no value
};

// A method, by its place in a `Whole`, or else the file.
using Site = std::optional<size_t>;

// The file, then each method.
std::vector<Site> sites_of(const Whole<Explanation>& whole);
const std::vector<Finding>& findings_at(const Whole<Explanation>& whole, Site site);
// Empty for the file.
std::string method_at(const Whole<Explanation>& whole, Site site);

// Reads the figures that a budget limits. Only a peak of memory and rates of tokens are measured.
class Gauges {
 public:
  Gauges(const Whole<Explanation>& whole, ModelOptions options);

  const Whole<Explanation>& whole() const { return whole_; }

  Reading read(budget::Metric metric, size_t method);
  // Those that are known of a finding. A predicted time is that of the model without its evidence.
  budget::Costs costs_of(const std::string& id, Site site);

 private:
  const SizeAccount& size();
  const Explanation& predicted(const Explanation& method);
  Reading planned_memory(const Explanation& method);
  Reading peak_memory(const Explanation& method);
  Reading rate(budget::Metric metric, const Explanation& method);
  MethodMemory memory_of(const Explanation& method, bool may_run) const;

  const Whole<Explanation>& whole_;
  ModelOptions options_;
  bool may_run_;
  std::optional<SizeAccount> size_;
  std::map<std::string, std::vector<Generation>> generation_;  // by method
  std::optional<Whole<Explanation>> predicted_;
};

}  // namespace modelwhy
