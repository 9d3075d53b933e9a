#include "analysis/shared_sizes.h"

#include <algorithm>

#include "analysis/input_axes.h"
#include "analysis/shapes.h"

namespace modelwhy::analysis {
namespace {

using Inputs = std::vector<Value>;

Inputs following_ops(const Graph& method, const std::vector<bool>& is_given, Inputs inputs) {
  for (const AxisGroup& group : varying_axes(method)) {
    const auto leader =
        std::ranges::find_if(group.axes, [&](const auto& axis) { return is_given[axis.first]; });
    if (leader == group.axes.end()) continue;
    for (const auto& [input, axis] : group.axes) {
      if (!is_given[input]) inputs[input].shape[axis] = inputs[leader->first].shape[leader->second];
    }
  }
  return inputs;
}

// A heuristic, for where the trail through the ops is lost: axes with one bound are one axis. Of
// several, such as a height and a width, that in the same place from the end is taken.
Inputs following_bounds(const Graph& method, const std::vector<bool>& is_given, Inputs inputs) {
  const auto size_for = [&](int64_t bound, size_t from_end) {
    int64_t found = bound;
    for (size_t leader = 0; leader < inputs.size(); ++leader) {
      const Ints bounds = method[method.inputs[leader]].logical_shape();
      const Ints sizes = inputs[leader].logical_shape();
      for (size_t axis = 0; is_given[leader] && axis < bounds.size(); ++axis) {
        if (bounds[axis] != bound) continue;
        if (bounds.size() - axis == from_end && sizes[axis] != bound) return sizes[axis];
        found = std::min(found, sizes[axis]);
      }
    }
    return found;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& declared = method[method.inputs[i]];
    if (is_given[i] || !declared.dynamic || inputs[i].shape != declared.shape) continue;
    Ints shape = declared.logical_shape();
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = size_for(shape[axis], shape.size() - axis);
    inputs[i].shape = permuted(shape, declared.dim_order);
  }
  return inputs;
}

}  // namespace

std::string share_sizes(const Graph& method, const std::vector<bool>& is_given, Inputs& inputs) {
  inputs = following_ops(method, is_given, std::move(inputs));
  std::string misfit = at_size(method, inputs).misfit;
  // Nothing shows what goes together inside a delegate that is not read.
  if (misfit.empty() && std::ranges::count(method.ops, Kind::Delegate, &Op::kind) == 0) return "";
  Inputs guessed = following_bounds(method, is_given, inputs);
  if (!at_size(method, guessed).misfit.empty()) return misfit;
  inputs = std::move(guessed);
  return "";
}

}  // namespace modelwhy::analysis
