#include "cli/commands.h"
#include "cli/flags.h"
#include "report/json.h"
#include "report/text.h"

namespace modelwhy {
namespace {

class ExplainCommand : public Command {
  Help help() const override {
    return {"explain", "Say why a model is slow (the default command)", "modelwhy model.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kAnyModel), evidence_flags(model_), json_flag(json_),
            timing_flags(model_),           run_flags(model_),      coreml_flags(model_)};
  }

  std::string run(Page& page) override {
    const Explanation result = explain(model_, model_.may_run);
    if (!result.not_run.empty()) warn(result.not_run);
    if (json_) return explanation_json(result);
    write_explanation(page, result, model_);
    return page.text();
  }

  ModelOptions model_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace modelwhy
