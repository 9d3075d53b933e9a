#include "report/json/device.h"

#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"

namespace modelwhy {
namespace {

class DeviceCommand : public Command {
 public:
  Help help() const override {
    return {"device", "Name a phone's or a board's chip, test it, or remove what is kept on it",
            "modelwhy device adb:// --test"};
  }

  std::vector<Flags> flags() override {
    return {{{"DEVICE", "", "ssh://[user@]host[:port] or adb://[serial]", store(address_), true},
             {"--test", "", "Hold its outputs to this machine's, and measure its rates",
              set(runs_tests_)},
             {"--clear", "", "Remove the runners and models that are kept on it", set(clears_)}},
            output_.flags(),
            reports_.flag(),
            {cores_flag(cores_), timeout_flag(run_)}};
  }

  std::string run() override {
    if (runs_tests_ && clears_) fail("--test excludes --clear; see --help");
    files.clear();  // an address is none
    const DeviceCheck result = reports_.of(Inputs({}, nullptr), [&] {
      if (clears_) return clear_device_at(address_, run_.timeout_s);
      connect(run_, address_, cores_);
      return look_at_device(run_, runs_tests_);
    });
    status_ = result.has_passed() ? kSuccess : kCheckFailed;
    return output_.of(result, device_check_json);
  }

  ExitStatus status() const override { return status_; }

 private:
  std::string address_;
  std::string cores_;
  bool runs_tests_ = false;
  bool clears_ = false;
  RunOptions run_;
  Output output_{&run_};
  ReportFiles reports_{"device", &run_};
  ExitStatus status_ = kSuccess;
};

}  // namespace

std::unique_ptr<Command> device_command() { return std::make_unique<DeviceCommand>(); }

}  // namespace modelwhy
