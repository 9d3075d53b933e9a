#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/breakdown.h"
#include "rules/finding.h"

// What explain, ops and compare do when they are given sampled stacks and no model.
namespace modelwhy {

struct StackProfile {
  Stacks stacks;  // its warnings name their files
  Breakdown breakdown;
  std::string summary;
  std::vector<std::string> notes;  // the findings in words, and what the samples cannot show
  std::vector<Finding> findings;

  std::optional<double> ms_of_share(double share) const {
    return stacks.ms_of(share * stacks.total);
  }
};

bool are_all_stacks(const std::vector<std::string>& paths);

// Several files are added up.
StackProfile profile_stacks(const std::vector<std::string>& paths);

// A class or a function in each of two profiles. A share of 0 means that it was not seen.
struct StackChange {
  std::string name;
  Activity activity;
  double before = 0;
  double after = 0;
};

struct StackComparison {
  StackProfile before;
  StackProfile after;
  std::string summary;
  std::vector<std::string> notes;
  std::optional<double> ratio;  // of processor time, where both files give it
  // By size of change: in time if there is a ratio, and otherwise in share.
  std::vector<StackChange> classes;
  std::vector<StackChange> frames;

  double growth_of(const StackChange& row) const {
    return row.after * ratio.value_or(1) - row.before;
  }
};

// Fails unless both hold stacks.
StackComparison compare_stacks(const std::string& before, const std::string& after);

// "[libfoo.so] under main" for a frame without a symbol.
std::string label_of(const Breakdown::HotFrame& frame);

}  // namespace modelwhy
