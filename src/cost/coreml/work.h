#pragma once

#include <optional>

#include "analysis/work.h"
#include "formats/coreml/node.h"
#include "formats/coreml/program.h"

namespace modelwhy::coreml {

// Nothing if a shape is not known. A compressed weight counts at its expanded size, for its user.
std::optional<Work> work_of(const Node& node);

// The most bytes of activations that are alive at once, if ops run in order and share no memory.
double peak_activation_bytes(const Program& program);

// The constants that ops read, as stored.
double weight_bytes(const Program& program);

}  // namespace modelwhy::coreml
