#include "device/confinement.h"

#include <optional>

#include "device/runner.h"

namespace modelwhy {
namespace {

std::optional<std::string> said_by_bundled_runner;

}  // namespace

const std::string& why_unconfined() {
  if (!said_by_bundled_runner) Runner({.threads = 1}).start();
  return *said_by_bundled_runner;
}

std::string why_runs_were_unconfined() { return said_by_bundled_runner.value_or(""); }

void note_confinement(const std::string& unconfined, bool is_bundled) {
  if (is_bundled && !said_by_bundled_runner) said_by_bundled_runner = unconfined;
  if (!unconfined.empty() && why_unconfined().empty())
    fail("the runner could not enter its sandbox: {}", unconfined);
}

}  // namespace modelwhy
