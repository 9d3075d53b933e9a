#include "cli/commands.h"
#include "cli/flags.h"
#include "report/json.h"
#include "report/text.h"

namespace modelwhy {
namespace {

class ProfileCommand : public Command {
  Help help() const override {
    return {"profile", "Time the load, the first call, later calls and each op",
            "modelwhy profile model.pte --threads 4"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_), json_flag(json_), sweep_flags(model_)};
  }

  std::string run(Page& page) override {
    const Profile result = profile(model_);
    if (json_) return profile_json(result);
    write_profile(page, result);
    return page.text();
  }

  ModelOptions model_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace modelwhy
