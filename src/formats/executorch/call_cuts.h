#pragma once

#include <functional>
#include <vector>

#include "formats/executorch/schedule.h"

namespace modelwhy::executorch {

// Cuts calls of XNNPACK in two until loading them takes little more memory than running them, and
// until no call holds a large weight under two names. `is_step` marks the layers whose calls
// must stay alike.
std::vector<Stage> cut_for_loading(const Graph& graph, const Dataflow& flow,
                                   const std::vector<Stage>& stages,
                                   const std::function<bool(const Op&)>& is_step);

// Cuts a call before each of the ordered `positions`. A view stays with its source.
std::vector<Stage> cut_at(const Graph& graph, const Dataflow& flow, const Stage& stage,
                          const std::vector<size_t>& positions);

}  // namespace modelwhy::executorch
