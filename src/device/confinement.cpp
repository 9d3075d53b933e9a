#include "device/confinement.h"

#include <optional>

#include "device/remote/device.h"
#include "device/runner.h"

namespace modelwhy {
namespace {

std::optional<std::string> said_by_bundled_runner;
std::string said_on_device;

const std::string& why_unconfined_here() {
  if (!said_by_bundled_runner) Runner({.threads = 1}).start();
  return *said_by_bundled_runner;
}

}  // namespace

std::string why_runs_were_unconfined() {
  return said_on_device.empty() ? said_by_bundled_runner.value_or("")
                                : "on the device, " + said_on_device;
}

void note_confinement(const std::string& unconfined, bool is_bundled, const Device* device) {
  if (device != nullptr) {
    said_on_device = device->unconfined();
  } else if (is_bundled && !said_by_bundled_runner) {
    said_by_bundled_runner = unconfined;
  }
  if (!unconfined.empty() && (device != nullptr ? said_on_device : why_unconfined_here()).empty())
    fail("the runner could not enter its sandbox: {}", unconfined);
}

}  // namespace modelwhy
