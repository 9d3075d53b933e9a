#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"
#include "cli/warnings.h"
#include "report/json/device.h"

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
    Flags model = model_flags(model_, "A .pte, or on a Mac an .mlpackage, .mlmodelc or .mlmodel");
    model[0].required = false;
    model[0].finish = [&] {
      if (model_.path.empty() && target_path_.empty())
        fail("MODEL is required, as in `{}`; see --help", help().example);
    };
    return {model,
            output_.flags(),
            reports_.flag(),
            workload_flag(model_),
            sweep_flags(model_),
            {units},
            {{"--save-target", "FILE",
              "Measure the processor's rates, and write them as a table for --target; it needs no "
              "MODEL",
              store(target_path_)}}};
  }

  std::string run() override {
    if (model_.path.empty()) return save_target_alone();
    if (!target_path_.empty()) {
      require_safe_output(target_path_, files_of(model_));
      require_model(model_.path);
      save_target(model_.run, target_path_);
    }
    if (is_coreml_model(model_.path)) return run_on_mac();
    if (!model_.compute_units.empty())
      fail("{}: --compute-units is for Core ML models; a .pte holds its own", model_.path);
    const Whole<Profile> result = reports_.of(files_of(model_), [&] { return profile(model_); });
    warn_of(result);
    return output_.of(result, profile_json);
  }

 private:
  std::string save_target_alone() {
    reports_.only_pages();
    const DeviceCheck result =
        reports_.of(Inputs({}, nullptr), [&] { return save_target(model_.run, target_path_); });
    return output_.of(result, device_check_json);
  }

  std::string run_on_mac() const {
    const MacReport result = reports_.of(files_of(model_), [&] { return profile_on_mac(model_); });
    warn_of(result.listing);
    return output_.of(result, mac_profile_json);
  }

  ModelOptions model_;
  std::string target_path_;
  Output output_{&model_.run};
  ReportFiles reports_{"profile", &model_.run};
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace modelwhy
