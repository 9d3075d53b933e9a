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

class ExplainCommand : public Command {
 public:
  Help help() const override {
    return {"explain", "Say why a model is slow (the default command)", "modelwhy model.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kAnyModel),
            evidence_flags(model_),
            output_.flags(),
            reports_.flag(),
            timing_flags(model_),
            run_flags(model_),
            coreml_flags(model_)};
  }

  std::string run(Page& page) override {
    if (are_all_stacks(positionals_of(model_))) return run_on_stacks(page);
    const Whole<Explanation> result =
        reports_.of(files_of(model_), [&] { return explain(model_, model_.may_run); });
    warn_of(result);
    return output_.of(
        page, [&] { return explanation_json(result); },
        [&] { write_explanation(page, result, model_); });
  }

 private:
  std::string run_on_stacks(Page& page) const {
    const StackProfile result =
        reports_.of(files_of(model_), [&] { return profile_stacks(positionals_of(model_)); });
    for (const std::string& warning : result.stacks.warnings) warn(warning);
    return output_.of(
        page, [&] { return stack_profile_json(result); },
        [&] { write_stack_profile(page, result); });
  }

  ModelOptions model_;
  Output output_;
  ReportFiles reports_{"explain"};
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace modelwhy
