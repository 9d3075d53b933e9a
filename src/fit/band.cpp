#include "fit/band.h"

#include <algorithm>

#include "rewrite/facts/match.h"

namespace modelwhy::fit {
namespace {

// Whether nodes can cut a window out of it, or join it from windows.
bool can_cross_edge(const Value& value) {
  return passes::is_movable_by_node(value) && !value.marks.inside_delegate &&
         value.rank() <= executorch::kMaxXnnRank;
}

}  // namespace

bool is_joined_in_place(const Graph& graph, const Dataflow& flow, ValueId result, size_t axis) {
  constexpr int64_t kMostPlanes = 12;  // each takes a node in every band
  const Ints& shape = graph[result].shape;
  return element_count({shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis)}) <=
             kMostPlanes &&
         (!flow.is_returned(result) || graph[flow.root(result)].memory.planned);
}

bool Band::may_be_cut(const Op& op) const {
  const auto is_fixed = [&](ValueId id) {
    return graph_[id].is_tensor() && !graph_[id].dynamic && graph_[id].elements() > 0;
  };
  return flow_.is_movable(op) && !op.outputs.empty() && std::ranges::all_of(op.inputs, is_fixed) &&
         is_fixed(op.result()) &&
         std::all_of(op.outputs.begin() + 1, op.outputs.end(), [&](ValueId output) {
           return op.is(Aten::LayerNorm) && flow_.is_unused(output);
         });
}

// Of the result, if the op follows a window of the run along that axis. It has no head or tail yet.
std::optional<Strip> Band::strip_of(const Op& op, size_t axis, const analysis::Slide& slide) const {
  if (end_ == first_) return axis == axis_ ? std::optional(Strip{axis}) : std::nullopt;
  for (const auto* known : {&made_, &operands_}) {
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const auto found = known->find(op.inputs[slot]);
      if (found != known->end() && slide.axes[slot] == found->second.axis)
        return found->second.scaled(axis, slide.up, slide.down);
    }
  }
  return {};
}

bool Band::take(const Op& op, size_t axis) {
  const std::optional<analysis::Slide> slide = analysis::slide_of(graph_, op, axis);
  std::optional<Strip> result = slide ? strip_of(op, axis, *slide) : std::nullopt;
  if (!slide || !result) return false;
  const int64_t size = graph_[op.result()].shape[axis];
  std::map<ValueId, Strip> fresh;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    const ValueId input = op.inputs[slot];
    const std::optional<size_t> from = slide->axes[slot];
    if (!from && made_.contains(input)) return false;
    if (!from) continue;
    const Strip wanted = result->scaled(*from, slide->down, slide->up);
    const Strip& source = made_.contains(input) ? made_.at(input)
                          : operands_.contains(input)
                              ? operands_.at(input)
                              : fresh.try_emplace(input, wanted).first->second;
    if (!source.runs_with(wanted) || (slot > 0 && LayerOp::matches(op)) ||
        (fresh.contains(input) && !can_cross_edge(graph_[input])))
      return false;
    result->follow(*slide, size, source, graph_[input].shape[*from]);
  }
  for (const auto& [input, strip] : fresh)
    reach_.include(operands_[input] = strip, graph_[input].shape[strip.axis]);
  reach_.include(made_[op.result()] = *result, size);
  cut_slots_[end_] = slide->axes;
  results_.insert(op.result());
  return true;
}

bool Band::extend() {
  if (end_ == std::ssize(graph_.ops)) return false;
  const Op& op = graph_.ops[end_];
  bool is_taken = false;
  for (size_t axis = 0; !is_taken && may_be_cut(op) && axis < graph_[op.result()].rank(); ++axis)
    is_taken = take(op, axis);
  const auto is_made = [&](ValueId input) { return made_.contains(input); };
  if (!is_taken && (end_ == first_ || std::ranges::any_of(op.inputs, is_made))) return false;
  ++end_;
  std::erase_if(results_, [&](ValueId value) {
    return !flow_.is_returned(value) &&
           std::ranges::all_of(flow_.consumers(value), [&](OpId reader) { return reader < end_; });
  });
  return reach_.cut_for(2) > 0;
}

bool Band::can_end() const {
  return !results_.empty() && std::ranges::all_of(results_, [&](ValueId value) {
    return can_cross_edge(graph_[value]);
  });
}

}  // namespace modelwhy::fit
