#pragma once

#include "report/description.h"
#include "tasks/op_rows.h"
#include "tasks/open.h"

namespace modelwhy {

// The commands that a report on one model may suggest.
class NextSteps {
 public:
  NextSteps() = default;  // suggests nothing
  // `model` is a recording if it came without its model.
  NextSteps(const std::string& model, const ModelOptions& options, bool is_recording = false);

  // "modelwhy fix model.pte -o model.fast.pte"
  const std::string& fix_command() const { return fix_; }
  // What `fix` does about the finding, its remedy, and what to type next.
  std::vector<Card::Remark> remarks_on(const Finding& finding, bool is_coreml) const;

 private:
  std::string model_;
  std::string fix_;
  bool is_recording_ = false;
};

// A low finding or a note is brief, unless it is wanted `in_full`.
Card card_of(const Finding& finding, const OpTable& ops, const NextSteps& next = {},
             bool in_full = false);

// " --data a.ptd", for a suggested command.
std::string data_flags(const ModelOptions& options);

}  // namespace modelwhy
