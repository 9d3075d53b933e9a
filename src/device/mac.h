#pragma once

#include <string>

#include "device/runner.h"
#include "formats/coreml/program.h"
#include "traces/coreml/mac_profile.h"

namespace modelwhy {

struct MacOptions {
  std::string compute_units;  // empty: each setting
  std::string npz_path;       // empty: made-up inputs
  RunOptions run;
};

// Measures the model through coremltools. A step that hangs or fails is part of the result. Fails
// if the place is no Mac, or if coremltools is missing.
coreml::MacProfile measure_on_mac(const coreml::Program& program, const MacOptions& options);

// False only for this machine. It fails for a device that is none, and without coremltools.
bool is_mac(const RunOptions& run);
std::string coremltools_version(const RunOptions& run);
// Only compiles it and loads it once. Gives what went wrong, if anything.
std::optional<coreml::Problem> load_on_mac(const coreml::Program& program,
                                           const MacOptions& options);

}  // namespace modelwhy
