#pragma once

#include <string>

#include "ir/graph.h"

namespace modelwhy::executorch {

// Lowers every method and writes the model as a .pte. The same model gives the same bytes.
void write_pte(Model model, const std::string& path);

}  // namespace modelwhy::executorch
