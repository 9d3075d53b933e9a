#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coreml/write/package.h"
#include "cost/coreml/chip.h"
#include "passes/coreml/checks.h"
#include "passes/pipeline.h"

namespace modelwhy::coreml {

struct RepairOptions {
  std::set<std::string> skip;  // names of passes, or "all"
  Limits limits;
  bool allow_fp16 = false;
  std::optional<double> tolerance;  // for fp16; the other repairs must keep every bit

  std::string function;                // the one that the next two are for
  std::map<std::string, Ints> shapes;  // to freeze its inputs at
  std::vector<Value> examples;         // inputs to check fp16 with, by name or in order
};

std::vector<std::string> pass_names();

// Repairs any number of packages, and sums up what it did.
class Repairer {
 public:
  explicit Repairer(RepairOptions options) : options_(std::move(options)) {}

  // Returns whether anything changed, and only then saves the package. Throws Mismatch.
  bool repair(const Folder& package, const std::string& directory);

  // Those that changed something, in their order.
  std::vector<passes::PassResult> passes() const;
  const Checks& checks() const { return checks_; }
  // What the user must know of the packages: parts that are missing, or newer than the schema.
  const std::set<std::string>& notes() const { return notes_; }

 private:
  bool may_rewrite(const Function& function);
  size_t repair_function(Function& function);

  RepairOptions options_;
  Checks checks_;
  std::map<std::string_view, size_t> counts_;
  std::set<std::string> notes_;
};

// Saves the package, reads it back, and throws Mismatch unless it holds just these functions.
// Returns how many of its fields the schema does not have.
size_t save_checked(Package& package, const std::vector<Function>& functions,
                    const std::string& directory);

}  // namespace modelwhy::coreml
