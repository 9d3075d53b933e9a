#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"
#include "cli/warnings.h"

namespace modelwhy {
namespace {

class ProfileCommand : public Command {
 public:
  Help help() const override {
    return {"profile", "Time the load, the first call, later calls and each op",
            "modelwhy profile model.pte --threads 4"};
  }

  std::vector<Flags> flags() override {
    Flag units = coreml_flags(model_)[0];
    units.help = "What Core ML may use: all, cpu-ane, cpu-gpu or cpu (default: each of them)";
    return {model_flags(model_, "A .pte, or on a Mac an .mlpackage, .mlmodelc or .mlmodel"),
            output_.flags(),
            reports_.flag(),
            workload_flag(model_),
            sweep_flags(model_),
            {units}};
  }

  std::string run() override {
    if (is_coreml_model(model_.path)) return run_on_mac();
    if (!model_.compute_units.empty())
      fail("{}: --compute-units is for Core ML models; a .pte holds its own", model_.path);
    const Whole<Profile> result = reports_.of(files_of(model_), [&] { return profile(model_); });
    warn_of(result);
    return output_.of(result, profile_json);
  }

 private:
  std::string run_on_mac() const {
    const MacReport result = reports_.of(files_of(model_), [&] { return profile_on_mac(model_); });
    warn_of(result.listing);
    return output_.of(result, mac_profile_json);
  }

  ModelOptions model_;
  Output output_;
  ReportFiles reports_{"profile"};
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace modelwhy
