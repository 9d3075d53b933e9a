#pragma once

#include "formats/coreml/write/function.h"
#include "passes/coreml/region_verifier.h"

namespace modelwhy::coreml {

using FailedPasses = std::map<std::string, std::string>;  // with the cause of each

// Calls `repair(failed)`, which runs all other passes. If one fails its check, all starts afresh
// without it, since what it changed before is suspect too. The failure of one of `wanted` is
// thrown.
template <typename Repair>
FailedPasses repair_around_failures(Function& function, RegionVerifier& checks,
                                    const std::set<std::string>& wanted, Repair repair) {
  const Function first_function = function;
  const RegionVerifier first_checks = checks;
  for (FailedPasses failed;;) {
    try {
      repair(failed);
      return failed;
    } catch (const Mismatch& mismatch) {
      if (wanted.contains(checks.pass) || !failed.emplace(checks.pass, mismatch.what()).second)
        throw;
    }
    function = first_function;
    checks = first_checks;
  }
}

}  // namespace modelwhy::coreml
