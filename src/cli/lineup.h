#pragma once

#include "cli/output.h"
#include "cli/report_files.h"
#include "tasks/check.h"
#include "tasks/lineup_files.h"

namespace modelwhy {

constexpr const char* kModelsOrFolder =
    "A .pte, .mlpackage, .mlmodelc, .mlmodel or model.mil, or a zip of a Core ML model. Several, "
    "or a folder, give one table";

// A command that gives one table when it is handed several models or a folder.
class TableCommand : public Command {
 public:
  ExitStatus status() const override { return status_; }

 protected:
  explicit TableCommand(const std::string& name) : reports_(name, &model_.run) {}

  Flags table_flag();
  bool wants_table() const;
  // Of all the positional arguments.
  std::string run_table(const std::optional<CheckOptions>& check = std::nullopt);

  ModelOptions model_;
  Output output_{&model_.run};
  ReportFiles reports_;
  bool is_table_ = false;
  ExitStatus status_ = kSuccess;
};

}  // namespace modelwhy
