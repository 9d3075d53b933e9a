#pragma once

#include "passes/coreml/repairer.h"
#include "tasks/fix.h"

namespace modelwhy {

// `fix` for a package, or a zip or protobuf of one.
Repair fix_package(const ModelOptions& model_options, const FixOptions& options);

// Repairs it in each form that may help, and keeps the one that this Mac runs best.
Repair tune_package(const ModelOptions& model_options, FixOptions options);
// Without tuning, but with the old file and the new one measured on the device.
Repair fix_and_time_package(const ModelOptions& model_options, const FixOptions& options);

coreml::RepairOptions coreml_options(const ModelOptions& model_options, const FixOptions& options);
// What goes wrong in `action` is thrown as one line that starts with `path`.
void run_coreml_repair(const std::string& path, const std::function<void()>& action);

}  // namespace modelwhy
