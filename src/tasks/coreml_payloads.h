#pragma once

#include "passes/coreml/repairer.h"
#include "tasks/fix.h"

namespace modelwhy {

bool calls_coreml(const Model& model);

// `fix` for the Core ML packages that a .pte holds.
class PayloadRepair {
 public:
  PayloadRepair(const Model& model, const ModelOptions& model_options, const FixOptions& options);

  // Returns the path of a copy of the .pte at `path` that has the repaired packages, or `path`
  // itself if there are none. Adds what was done to `repair`.
  std::string apply(const std::string& path, Repair& repair);

 private:
  void repair_payload(const Bytes& data);

  const ModelOptions& model_options_;
  coreml::Repairer repairer_;
  TempDir scratch_;
  std::map<std::string_view, Bytes> replacements_;
  std::set<std::string> notes_;
  bool is_readable_ = true;
};

}  // namespace modelwhy
