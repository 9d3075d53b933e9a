#include "passes/coreml/region_verifier.h"

#include <fmt/format.h>

#include <cmath>

namespace modelwhy::coreml {

void RegionVerifier::judge(const std::string& value, double error, double limit) {
  if (std::isinf(error)) {
    throw Mismatch(
        fmt::format("after pass {}, '{}' has other infinities, NaNs or integers", pass, value));
  }
  if (error > limit) {
    throw Mismatch(
        fmt::format("after pass {}, '{}' is off by {:.1e} of its size, and the limit is {:g}", pass,
                    value, error, limit));
  }
  max_error = std::max(max_error, error);
  tolerance = std::max(tolerance, limit);
}

}  // namespace modelwhy::coreml
