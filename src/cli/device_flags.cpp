#include "base/error.h"
#include "cli/flags.h"
#include "device/remote/device.h"

namespace modelwhy {

Flag timeout_flag(RunOptions& run) {
  return {.name = "--timeout",
          .value = "SECONDS",
          .help = "How long one load or call, or reaching a device, may take (default: 300)",
          .take = [&](const std::string& text) { run.timeout_s = std::stod(text); },
          .range = {{1e-6, 1e6}}};
}

Flag cores_flag(std::string& cores) {
  return {.name = "--cores",
          .value = "WHICH",
          .help = "big, to keep off a device's slowest cores, or all (default: all)",
          .take = store(cores),
          .choices = {"all", "big"}};
}

void connect(RunOptions& run, const std::string& address, const std::string& cores) {
  run.device = std::make_shared<Device>(Address::parse(address), run.timeout_s, cores == "big");
}

Flags device_flags(ModelOptions& model) {
  struct Given {
    std::optional<std::string> address;
    std::string cores;
  };
  const auto given = std::make_shared<Given>();
  const auto finish = [&model, given] {
    if (!given->address) {
      if (!given->cores.empty()) fail("--cores goes with --on");
      return;
    }
    if (!model.may_run) fail("--no-run excludes --on; see --help");
    connect(model.run, *given->address, given->cores);
  };
  return {{.name = "--on",
           .value = "DEVICE",
           .help = "Run on ssh://[user@]host[:port] or adb://[serial], and not on this machine",
           .take = [given](const std::string& text) { given->address = text; },
           .finish = finish},
          cores_flag(given->cores)};
}

}  // namespace modelwhy
