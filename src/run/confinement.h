#pragma once

#include <string>

namespace modelwhy {

// Why models run here without a sandbox, as in "this kernel has no Landlock". Empty if they are
// confined. Fails if no runner starts.
const std::string& why_unconfined();

}  // namespace modelwhy
