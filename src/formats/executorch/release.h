#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace modelwhy::executorch {

// In the metadata of the methods of a file that no release from 1.0 to ours would have written.
constexpr const char* kOtherReleaseKey = "other_release";

// ExecuTorch 1.x, and what in a model asks for it.
struct Release {
  int minor = 0;
  int patch = 0;
  std::string cause;  // "XNNPACK's Sin node"; empty for 1.0

  // "1.0", "1.4.1"
  std::string name() const;
};

// The oldest release from 1.0 on whose stock runtime has all that the model uses, if we know one.
std::optional<Release> least_release(const Model& model);

// The minor release that has all of the model's XNNPACK nodes, or -1 if it does not call XNNPACK.
int xnnpack_release(const Model& model);

}  // namespace modelwhy::executorch
