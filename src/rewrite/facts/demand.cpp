#include "rewrite/facts/demand.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "analysis/axes.h"
#include "analysis/work.h"
#include "ir/ops/kernel_views.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {

using analysis::AxisLink;
using analysis::Coupling;

// Goes from the last op to the first, and so knows all readers of a result when it gets to its op.
class DemandFinder {
 public:
  DemandFinder(const Graph& graph, const Dataflow& flow, const VaryingAxes& varying,
               const Hidden& hidden)
      : graph_(graph), flow_(flow), hidden_(hidden), varying_(varying) {}

  void need(ValueId value, const Box& box) {
    const auto [entry, is_new] = needed_.try_emplace(value, box);
    for (size_t axis = 0; !is_new && axis < box.size(); ++axis)
      entry->second[axis] = hull(entry->second[axis], box[axis], value, axis);
  }

  void visit(const Op& op) {
    const auto id = static_cast<OpId>(&op - graph_.ops.data());
    const auto needed = op.outputs.empty() ? needed_.end() : needed_.find(op.result());
    Demand::Work work;
    for (const ValueId input : op.inputs) work.read.push_back(whole_of(graph_[input]));
    const std::vector<Box> all = work.read;
    if (needed != needed_.end() && can_be_rebuilt(op)) {
      const Box whole = work.made = whole_of(graph_[op.result()]);
      take_slice(op, work);
      for (size_t axis = 0; axis < whole.size(); ++axis) {
        const Range& range = needed->second[axis];
        if (range != whole[axis] && narrow(op, id, axis, range, work.read)) work.made[axis] = range;
      }
      hide_operands(op, id, work);
      if (work.made != whole) {
        demand_.narrowed_[id] = work;
      } else if (work.read != all) {
        demand_.readers_[id] = work;
      }
    }
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) need(op.inputs[slot], work.read[slot]);
  }

  // Forgets the ops that do little work, and that no narrowed product leads to.
  void keep_worthwhile() {
    const auto follows_narrowed = [&](OpId id) {
      return std::ranges::any_of(graph_.ops[id].inputs, [&](ValueId input) {
        return demand_.narrowed_.contains(flow_.producer(input));
      });
    };
    for (auto entry = demand_.narrowed_.begin(); entry != demand_.narrowed_.end();) {
      const bool stays = saves_products(graph_.ops[entry->first], entry->second.made) ||
                         follows_narrowed(entry->first);
      entry = stays ? std::next(entry) : demand_.narrowed_.erase(entry);
    }
    std::erase_if(demand_.readers_,
                  [&](const auto& entry) { return !follows_narrowed(entry.first); });
  }

  Demand result() && { return std::move(demand_); }

 private:
  bool varies(ValueId value, size_t axis) const { return (varying_.of(value) >> axis & 1) != 0; }

  Range hull(const Range& a, const Range& b, ValueId value, size_t axis) {
    const Range whole{0, graph_[value].shape[axis]};
    if (a == b) return a;
    if (varies(value, axis) || a == whole || b == whole) return whole;
    if (a.is_unpadded || b.is_unpadded) {
      const Range& fixed = a.is_unpadded ? b : a;
      if (2 * (fixed.start + fixed.size) > whole.size) return whole;
      demand_.least_length_ = std::max(demand_.least_length_, fixed.start + fixed.size);
      return a.is_unpadded ? a : b;
    }
    const int64_t start = std::min(a.start, b.start);
    return {start, std::max(a.start + a.size, b.start + b.size) - start};
  }

  // With less, the copy that cuts its input may cost more than the product saves.
  bool saves_products(const Op& op, const Box& made) const {
    constexpr double kMostShareMade = 0.9;
    constexpr double kLeastFlopsSaved = 1e5;
    const double share = static_cast<double>(element_count(shape_of(made))) /
                         static_cast<double>(graph_[op.result()].elements());
    return is_matmul_or_conv(op.kind) &&
           (std::ranges::any_of(made, &Range::is_unpadded) ||
            (share <= kMostShareMade &&
             (1 - share) * work_of(graph_, op).flops >= kLeastFlopsSaved));
  }

  bool can_be_rebuilt(const Op& op) const {
    for (size_t axis = 0; op.is(Xnn::StaticSlice) && axis < graph_[op.operand()].rank(); ++axis) {
      if (varies(op.operand(), axis) && SliceOp{op}.sizes()[axis] != 0) return false;
    }
    return flow_.is_movable(op) && !op.inputs.empty() && graph_[op.result()].is_tensor() &&
           graph_[op.result()].elements() > 0 &&
           std::all_of(op.outputs.begin() + 1, op.outputs.end(), [&](ValueId output) {
             return op.is(Aten::LayerNorm) && flow_.is_unused(output);
           });
  }

  // A slice reads less than its operand, even for all of its result.
  void take_slice(const Op& op, Demand::Work& work) const {
    if (const auto end = end_slice_of(graph_, op); end && varies(op.operand(), end->axis))
      work.read[0][end->axis] = {end->position, 1};
    const auto slice = as<SliceOp>(op);
    if (!slice) return;
    for (size_t axis = 0; axis < work.made.size(); ++axis) {
      if (!varies(op.operand(), axis))
        work.read[0][axis] = {slice->offsets()[axis], work.made[axis].size};
    }
  }

  bool can_be_cut(const Op& op, size_t slot, const Range& range) const {
    const Value& tensor = graph_[op.inputs[slot]];
    if (tensor.marks.inside_delegate && !tensor.is_constant()) return false;
    if (op.kind == Kind::Linear && slot > 0) {
      return !range.is_unpadded && tensor.is_constant() && is_plain_float(tensor) &&
             !tensor.marks.is_shared && (slot > 1 || flow_.has_one_use(op.inputs[slot]));
    }
    if (executorch::cannot_leave_delegate(tensor))
      return flow_.defining_op(op.inputs[slot]) != nullptr;
    const bool is_plain =
        !tensor.quantization && tensor.dim_order.empty() && bits_of(tensor.dtype) >= 8;
    return range.is_unpadded ? is_plain
                             : is_movable_by_node(tensor) || (is_plain && tensor.is_constant());
  }

  bool may_move_window(const Op& op, const Window& window) const {
    // A pool or a pad would need other attributes at the edge.
    return op.kind == Kind::Convolution || (window.before <= 0 && window.after <= 0);
  }

  // Narrows what is read for `range` of an axis, or returns false.
  bool narrow(const Op& op, OpId id, size_t axis, const Range& range,
              std::vector<Box>& read) const {
    const AxisLink link = analysis::link_of(graph_, op, axis);
    const bool is_masked =
        range.is_unpadded && link.coupling == Coupling::All && hidden_.softmaxes.contains(id);
    const bool is_fixed = !range.is_unpadded && !varies(op.result(), axis) && range.start >= 0;
    const bool slides =
        link.coupling == Coupling::Window && is_fixed && may_move_window(op, link.window);
    if (link.coupling != Coupling::None && !is_masked && !slides) return false;
    // The bounds of two axes that vary may agree by chance.
    if (is_reshaping(op) &&
        std::popcount(varying_.of(op.operand())) + std::popcount(varying_.of(op.result())) > 2)
      return false;
    std::vector<Box> narrowed = read;
    for (size_t slot = 0; slot < link.axes.size(); ++slot) {
      const std::optional<size_t> from = link.axes[slot];
      if (!from) continue;
      const int64_t size = graph_[op.inputs[slot]].shape[*from];
      const bool source_varies = varies(op.inputs[slot], *from);
      if (!can_be_cut(op, slot, range) || (is_fixed && source_varies) ||
          (!slides && size != graph_[op.result()].shape[axis]))
        return false;
      Range& source = narrowed[slot][*from] = range;
      if (range.start < 0 && !source_varies) source.start += size;
      if (!slides) continue;
      const Window& w = link.window;
      const int64_t end =
          (range.start + range.size - 1) * w.stride + (w.taps - 1) * w.dilation + 1 - w.before;
      source.start = std::max<int64_t>(range.start * w.stride - w.before, 0);
      source.size = std::min(end, size) - source.start;
      if (source.size <= 0) return false;
    }
    read = std::move(narrowed);
    return true;
  }

  void hide_operands(const Op& op, OpId id, Demand::Work& work) const {
    const auto hidden = hidden_.operands.find(id);
    if (hidden == hidden_.operands.end()) return;
    if (op.kind != Kind::MatMul && work.made != whole_of(graph_[op.result()])) return;
    for (const auto& [slot, axis] : hidden->second) {
      if (!can_be_cut(op, slot, {.is_unpadded = true})) return;
    }
    for (const auto& [slot, axis] : hidden->second) work.read[slot][axis].is_unpadded = true;
  }

  const Graph& graph_;
  const Dataflow& flow_;
  const Hidden& hidden_;
  const VaryingAxes& varying_;
  std::map<ValueId, Box> needed_;
  Demand demand_;
};

Box whole_of(const Value& tensor) {
  Box box;
  for (const int64_t size : tensor.shape) box.push_back({0, size});
  return box;
}

Ints shape_of(const Box& box) {
  Ints shape;
  for (const Range& range : box) shape.push_back(range.size);
  return shape;
}

Demand Demand::of_method(const Graph& graph, const Dataflow& flow, const Hidden& hidden) {
  const VaryingAxes varying(graph);
  DemandFinder finder(graph, flow, varying, hidden);
  for (const ValueId output : graph.outputs) {
    Box box = whole_of(graph[output]);
    if (hidden.outputs.contains(output)) box[hidden.outputs.at(output)].is_unpadded = true;
    finder.need(output, box);
  }
  for (const Op& op : std::views::reverse(graph.ops)) finder.visit(op);
  finder.keep_worthwhile();
  return std::move(finder).result();
}

Demand Demand::of_region(const Graph& graph, const Dataflow& flow, const VaryingAxes& varying,
                         const std::vector<const Op*>& region, const Box& part) {
  const Hidden nothing;
  DemandFinder finder(graph, flow, varying, nothing);
  finder.need(region.back()->result(), part);
  for (const Op* op : std::views::reverse(region)) finder.visit(*op);
  return std::move(finder).result();
}

const Demand::Work* Demand::narrowed(OpId op) const {
  return narrowed_.contains(op) ? &narrowed_.at(op) : nullptr;
}

const Demand::Work* Demand::reading_narrowed(OpId op) const {
  return readers_.contains(op) ? &readers_.at(op) : nullptr;
}

std::optional<EndSlice> end_slice_of(const Graph& graph, const Op& op) {
  if (!op.is(Aten::SelectCopy, Aten::SliceCopy) || op.inputs.size() != 1 ||
      !is_plain_float(graph[op.operand()]) || !graph[op.operand()].dim_order.empty() ||
      graph[op.operand()].rank() == 0)
    return {};
  const size_t axis = SliceKernel{op}.axis(graph[op.operand()].rank());
  const double position = literal_in(op, op.is(Aten::SelectCopy) ? "index" : "start").value_or(0);
  const bool takes_one = op.is(Aten::SelectCopy) || graph[op.result()].shape[axis] == 1;
  const bool stops_early = position < 0 && literal_in(op, "end").value_or(INT32_MAX) < INT32_MAX;
  if (!takes_one || stops_early || (position != 0 && position != -1)) return {};
  return EndSlice{axis, static_cast<int64_t>(position)};
}

}  // namespace modelwhy::passes
