#include "fit/bounds.h"

#include <algorithm>

#include "analysis/input_axes.h"
#include "analysis/shapes.h"
#include "base/error.h"

namespace modelwhy::fit {
namespace {

// A tensor may grow as an input shrinks, as the padding up to a multiple or to a fixed length does.
void require_largest(const Graph& method, const Graph& bounded, const std::vector<Value>& largest) {
  constexpr int64_t kLongestPeriod = 64;
  for (const AxisGroup& group : varying_axes(method)) {
    const int64_t bound = largest[group.axes[0].first].shape[group.axes[0].second];
    for (int64_t size = bound - 1; size > 0;
         size = bound - size < kLongestPeriod ? size - 1 : size / 2) {
      std::vector<Value> inputs = largest;
      for (const auto& [input, axis] : group.axes) inputs[input].shape[axis] = size;
      const analysis::SizedMethod sized = analysis::at_size(method, inputs);
      for (ValueId id = 0; sized.misfit.empty() && id < std::ssize(method.values); ++id) {
        if (sized.graph[id].elements() > bounded[id].elements())
          fail("a smaller input makes a larger tensor, {}", sized.graph[id].describe());
      }
    }
  }
}

}  // namespace

void lower_bounds(Graph& method, const std::vector<Value>& largest_inputs) {
  if (std::ranges::count(method.ops, Kind::Delegate, &Op::kind) > 0)
    fail("it calls a delegate that is not read, and that has bounds of its own");
  const Graph bounded = analysis::at_size(method, largest_inputs).graph;
  require_largest(method, bounded, largest_inputs);
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    if (method[id].dynamic) method[id].shape = bounded[id].shape;
  }
}

}  // namespace modelwhy::fit
