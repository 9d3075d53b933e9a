#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"
#include "cli/warnings.h"
#include "report/json.h"
#include "report/stacks.h"
#include "report/text.h"

namespace modelwhy {
namespace {

class OpsCommand : public Command {
 public:
  Help help() const override {
    return {"ops", "List each op: where it runs, at what cost, and why there",
            "modelwhy ops model.mlpackage --by type"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kAnyModel),
            evidence_flags(model_),
            output_.flags(),
            reports_.flag(),
            by_flag(by_),
            workload_flag(model_),
            input_flags(model_),
            coreml_flags(model_)};
  }

  std::string run(Page& page) override {
    if (are_all_stacks(positionals_of(model_))) return run_on_stacks(page);
    reports_.group_by(by_);
    const Whole<OpListing> result = reports_.of(files_of(model_), [&] { return list_ops(model_); });
    warn_of(result);
    return output_.of(
        page, [&] { return ops_json(result, by_); }, [&] { write_ops(page, result, by_); });
  }

 private:
  std::string run_on_stacks(Page& page) const {
    const StackProfile result =
        reports_.of(files_of(model_), [&] { return profile_stacks(positionals_of(model_)); });
    for (const std::string& warning : result.stacks.warnings) warn(warning);
    return output_.of(
        page, [&] { return stack_frames_json(result, by_); },
        [&] { write_stack_frames(page, result, by_); });
  }

  ModelOptions model_;
  Output output_;
  ReportFiles reports_{"ops"};
  std::string by_;
};

}  // namespace

std::unique_ptr<Command> ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace modelwhy
