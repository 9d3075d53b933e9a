#pragma once

#include "passes/coreml/pipeline.h"
#include "passes/coreml/retry.h"

namespace modelwhy::coreml {

// Repairs any number of packages, and sums up what it did.
class Repairer {
 public:
  struct LeftOut {
    std::string pass;
    std::string function;
    std::string cause;
  };

  // An op between the heavy ones that the Neural Engine still refuses.
  struct Uncured {
    std::string function;
    std::string refusal;
    std::string reason;
    std::vector<std::string> ops;  // by the names of their outputs
  };

  explicit Repairer(RepairOptions options) : options_(std::move(options)) {}

  // Returns whether anything changed, and only then saves the package. Throws Mismatch.
  bool repair(const Folder& package, const std::string& directory);

  // Those that changed something, in their order.
  std::vector<passes::PassResult> passes() const;
  const RegionVerifier& checks() const { return checks_; }
  // The exact passes that failed their check.
  const std::vector<LeftOut>& left_out() const { return left_out_; }
  const std::vector<Uncured>& uncured() const { return uncured_; }
  void set_units(const DeviceSet& units) { options_.units = units; }
  // What the user must know of the packages: parts that are newer than the schema.
  const std::set<std::string>& notes() const { return notes_; }

 private:
  using Counts = std::map<std::string_view, size_t>;

  bool may_rewrite(const Function& function);
  Counts run_passes(Function& function, const std::function<bool(std::string_view)>& is_wanted,
                    const FailedPasses& failed);
  Counts cure(Function& function, const FailedPasses& failed);
  void check_as_a_whole(const Function& old, const Function& repaired);
  void note_uncured(const Function& function);
  bool repair_function(Function& function);

  RepairOptions options_;
  RegionVerifier checks_;
  Counts counts_;
  std::vector<LeftOut> left_out_;
  std::vector<Uncured> uncured_;
  std::set<std::string> notes_;
};

// Saves the package, reads it back, and throws Mismatch unless it holds just these functions.
// Returns how many of its fields the schema does not have.
size_t save_checked(Package& package, const std::vector<Function>& functions,
                    const std::string& directory);

}  // namespace modelwhy::coreml
