#include "run/confinement.h"

namespace modelwhy {

const std::string& why_unconfined() {
  static const std::string reason = "the runner has no sandbox";
  return reason;
}

}  // namespace modelwhy
