#pragma once

#include <string>

#include "formats/coreml/program.h"
#include "traces/coreml/mac_profile.h"

namespace modelwhy {

struct MacOptions {
  std::string compute_units;  // empty: each setting
  std::string npz_path;       // empty: made-up inputs
  double timeout_s = 0;
};

// Measures the model through coremltools. A step that hangs or fails is part of the result. Fails
// if this is no Mac, or if coremltools is missing.
coreml::MacProfile measure_on_mac(const coreml::Program& program, const MacOptions& options);

bool is_mac();
// Only compiles it and loads it once. Gives what went wrong, if anything.
std::optional<coreml::Problem> load_on_mac(const coreml::Program& program,
                                           const MacOptions& options);

}  // namespace modelwhy
