#include <algorithm>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/lineup.h"
#include "cli/warnings.h"
#include "report/json.h"
#include "report/stacks.h"
#include "report/text.h"
#include "tasks/usable_evidence.h"

namespace modelwhy {
namespace {

class ExplainCommand : public TableCommand {
 public:
  ExplainCommand() : TableCommand("explain") {}

  Help help() const override {
    return {"explain", "Say why a model is slow (the default command)", "modelwhy model.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kModelsOrFolder),
            evidence_flags(model_),
            table_flag(),
            output_.flags(),
            reports_.flag(),
            timing_flags(model_),
            run_flags(model_),
            coreml_flags(model_)};
  }

  std::string run(Page& page) override {
    if (wants_table()) return run_table(page);
    return with_usable_evidence(model_, [&](const ModelOptions& usable, const Warnings& left_out) {
      return are_all_stacks(positionals_of(usable)) ? run_on_stacks(page, usable, left_out)
                                                    : run_on_model(page, usable, left_out);
    });
  }

 private:
  using Warnings = std::vector<std::string>;

  std::string run_on_model(Page& page, const ModelOptions& usable, const Warnings& left_out) const {
    const Whole<Explanation> result = reports_.of(
        files_of(model_), [&] { return with_warnings(explain(usable, usable.may_run), left_out); });
    warn_of(result);
    return output_.of(
        page, [&] { return explanation_json(result); },
        [&] { write_explanation(page, result, usable); });
  }

  std::string run_on_stacks(Page& page, const ModelOptions& usable,
                            const Warnings& left_out) const {
    const StackProfile result = reports_.of(files_of(model_), [&] {
      StackProfile sampled = profile_stacks(positionals_of(usable));
      std::ranges::copy(left_out, std::back_inserter(sampled.stacks.warnings));
      return sampled;
    });
    for (const std::string& warning : result.stacks.warnings) warn(warning);
    return output_.of(
        page, [&] { return stack_profile_json(result); },
        [&] { write_stack_profile(page, result); });
  }
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace modelwhy
