#include "cli/commands.h"
#include "cli/flags.h"
#include "report/json.h"
#include "report/text.h"

namespace modelwhy {
namespace {

class OpsCommand : public Command {
  Help help() const override {
    return {"ops", "List each op: where it runs, at what cost, and why there",
            "modelwhy ops model.mlpackage --by type"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kAnyModel),
            evidence_flags(model_),
            json_flag(json_),
            by_flag(by_),
            shape_flag(model_),
            coreml_flags(model_)};
  }

  std::string run(Page& page) override {
    const OpListing result = list_ops(model_);
    if (json_) return ops_json(result, by_);
    write_ops(page, result, by_);
    return page.text();
  }

  ModelOptions model_;
  bool json_ = false;
  std::string by_;
};

}  // namespace

std::unique_ptr<Command> ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace modelwhy
