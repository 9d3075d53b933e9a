#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace modelwhy {

using Suspects = std::vector<size_t>;  // rising

// The fewest of `all` that it finds for which `shows` still holds, as it must for all. One or two
// among n take about 2 log2(n) + 3 trials. More get some further trials, and may stay too many.
Suspects find_culprits(const Suspects& all, const Suspects& likely,
                       const std::function<bool(const Suspects&)>& shows);

}  // namespace modelwhy
