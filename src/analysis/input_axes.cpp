#include "analysis/input_axes.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/ops/nodes.h"

namespace modelwhy {
namespace {

// Joins the axes whose sizes follow from each other into classes.
class AxisClasses {
 public:
  explicit AxisClasses(const Graph& graph) : graph_(graph) {
    for (const Value& value : graph.values) {
      first_.push_back(parents_.size());
      for (size_t axis = 0; axis < value.rank(); ++axis) {
        if (!value.dynamic) fixed_.push_back(parents_.size());
        parents_.push_back(parents_.size());
      }
    }
    for (const Op& op : graph.ops) {
      if (!op.inputs.empty() || op.kind == Kind::Fill) add(op);
    }
  }

  std::vector<AxisGroup> groups() {
    std::set<size_t> fixed;
    for (const size_t id : fixed_) fixed.insert(root(id));
    std::set<size_t> explained = fixed;
    std::map<std::pair<size_t, int64_t>, AxisGroup> groups;
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      for (size_t axis = 0; const Axis& one : axes_of(graph_.inputs[i], true)) {
        explained.insert(root(one.id));
        AxisGroup& group = groups[{root(one.id), one.size}];
        group.bound = one.size;
        group.axes.emplace_back(i, axis++);
      }
    }
    // Where the trail from a weight is lost, any axis of its size may be the one.
    std::set<int64_t> suspect;
    for (const Axis& axis : weighted_) {
      fixed.insert(root(axis.id));
      if (!explained.contains(root(axis.id))) suspect.insert(axis.size);
    }
    for (const auto& [number, axis] : sizes_) suspect.erase(axis.size);
    std::vector<AxisGroup> result;
    for (const auto& [key, group] : groups) {
      if (group.bound > 1 && !fixed.contains(key.first) && !suspect.contains(group.bound))
        result.push_back(group);
    }
    return result;
  }

  ValueAxes joined_to(const ValueAxes& some) {
    std::set<size_t> roots;
    for (const auto& [value, axis] : some) roots.insert(root(first_[value] + axis));
    ValueAxes all;
    for (ValueId value = 0; value < std::ssize(first_); ++value) {
      for (size_t axis = 0; axis < graph_[value].rank(); ++axis) {
        if (roots.contains(root(first_[value] + axis))) all.emplace(value, axis);
      }
    }
    return all;
  }

 private:
  struct Axis {
    size_t id = 0;
    int64_t size = 0;
  };
  using Axes = std::vector<Axis>;

  size_t root(size_t id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  // XNNPACK counts axes in memory order, and kernels in logical order.
  Axes axes_of(ValueId id, bool in_memory) const {
    if (id == kNoValue) return {};
    const Value& value = graph_[id];
    const Ints order = in_memory || value.dim_order.empty() ? identity_order(value.rank())
                                                            : inverse_of(value.dim_order);
    Axes axes;
    for (const int64_t axis : order) axes.push_back({first_[id] + axis, value.shape[axis]});
    return axes;
  }

  void join(const Axis& a, const Axis& b) {
    if (a.size > 1 && b.size > 1) parents_[root(a.id)] = root(b.id);
  }

  // As in a broadcast, but for the last `skipped` axes.
  void align(const Axes& a, const Axes& b, size_t skipped = 0) {
    for (size_t back = skipped + 1; back <= std::min(a.size(), b.size()); ++back) {
      if (a[a.size() - back].size == b[b.size() - back].size)
        join(a[a.size() - back], b[b.size() - back]);
    }
  }

  // An axis is kept if it has the same size, and as many elements lie before it.
  void reshape(const Axes& in, const Axes& out) {
    std::map<std::pair<int64_t, int64_t>, Axis> places;
    for (const Axes* axes : {&in, &out}) {
      int64_t before = 1;
      for (const Axis& axis : *axes) {
        join(places.try_emplace({before, axis.size}, axis).first->second, axis);
        before *= std::max<int64_t>(axis.size, 1);
      }
    }
  }

  void take_sizes(const Op& op, const Attr* sizes, const Axes& out) {
    if (sizes == nullptr || sizes->items.size() != out.size()) return;
    for (size_t axis = 0; axis < out.size(); ++axis) {
      const Attr& size = sizes->items[axis];
      if (size.type == Attr::Type::Int && size.integer > 0) fixed_.push_back(out[axis].id);
      if (size.type == Attr::Type::Input && sizes_.contains(op.inputs.at(size.integer)))
        join(sizes_.at(op.inputs[size.integer]), out[axis]);
    }
  }

  // The axes that an op names, counted from the front.
  static std::set<size_t> named_axes(const Op& op, size_t rank) {
    const Attr* dim = op.find(op.is_xnnpack() ? "axis" : "dim");
    std::set<size_t> axes;
    if (dim == nullptr || rank == 0) return axes;
    const auto count = static_cast<int64_t>(rank);
    for (const Attr& item : dim->type == Attr::Type::Int ? std::vector{*dim} : dim->items)
      axes.insert((item.integer % count + count) % count);
    return axes;
  }

  // For an op that changes or drops the axes that it names, and keeps the others.
  void keep_others(const Op& op, const Axes& in, const Axes& out) {
    const std::set<size_t> named = named_axes(op, in.size());
    const bool drops = out.size() < in.size();
    if (out.size() + (drops ? named.size() : 0) != in.size()) return;
    for (size_t from = 0, to = 0; from < in.size(); ++from) {
      if (!named.contains(from) && in[from].size == out[to].size) join(in[from], out[to]);
      if (!named.contains(from) || !drops) ++to;
    }
  }

  // Sizes may change, but one that is fixed after a window was fixed before it.
  void slide(const Op& op, const Axes& in, const Axes& out) {
    if (in.size() != out.size() || in.size() < 2) return;
    const size_t channels = op.is_xnnpack() ? in.size() - 1 : 1;
    for (size_t axis = 0; axis < in.size(); ++axis) {
      if (op.kind != Kind::Convolution || axis != channels) join(in[axis], out[axis]);
    }
    if (op.kind == Kind::Convolution) apply_weight(in[channels], out[channels]);
  }

  void apply_weight(const Axis& in, const Axis& out) {
    weighted_.push_back(in);
    fixed_.push_back(out.id);
  }

  void multiply(const Op& op, const Axes& in, const Axes& out) {
    Axes weight = axes_of(op.is_kernel() ? op.input("weight") : op.inputs.at(1), op.is_xnnpack());
    if (in.empty() || out.empty() || weight.size() < 2) return;
    const bool is_flagged =
        op.is_xnnpack() && (executorch::flags_of(op) & executorch::kTransposedWeightFlag) != 0;
    if ((op.type == "linear" || op.type == "FullyConnected") != is_flagged)
      std::swap(weight.back(), weight[weight.size() - 2]);
    align(in, out, 1);
    align(weight, out, 2);
    join(weight.back(), out.back());
    if (op.type == "FullyConnected") return apply_weight(in.back(), out.back());
    join(in.back(), weight[weight.size() - 2]);
  }

  void transpose(const Op& op, const Axes& in, const Axes& out) {
    const Attr* order = op.find(op.is_xnnpack() ? "perm" : "dims");
    if (order == nullptr || order->items.size() != in.size() || in.size() != out.size()) return;
    for (size_t axis = 0; axis < out.size(); ++axis)
      join(in[(order->items[axis].integer + in.size()) % in.size()], out[axis]);
  }

  // What arange counts out, or a slice takes whole, is as long as the axis that its end was read
  // from.
  void take_length(const Op& op, const Axis& axis) {
    const auto size = sizes_.find(op.input("end"));
    if (size != sizes_.end() && size->second.size == axis.size) join(size->second, axis);
  }

  static bool takes_rows(const Op& op) {
    if (op.is(Aten::Index)) return op.attr("indices").items.size() == 1;
    return op.is(Aten::Embedding) || (op.is(Aten::IndexSelect) && op.attr("dim").integer == 0);
  }

  // A mask that is read at every position of the tokens has their axes.
  void read_whole(const Op& op, const Axes& table) {
    const Attr* indices = op.find("indices");
    if (indices == nullptr || !graph_[op.inputs[0]].dynamic) return;
    for (size_t axis = 0; axis < std::min(table.size(), indices->items.size()); ++axis) {
      if (indices->items[axis].type != Attr::Type::Input) continue;
      const ValueId index = op.inputs.at(indices->items[axis].integer);
      if (!graph_[index].dynamic || graph_[index].elements() != table[axis].size) continue;
      for (const Axis& one : axes_of(index, false)) join(one, table[axis]);
    }
  }

  void add(const Op& op) {
    if (op.outputs.empty()) return;
    const auto axes = [&](ValueId id) { return axes_of(id, !op.is_kernel()); };
    const ValueId first = op.input("input") != kNoValue ? op.input("input")
                          : op.inputs.empty()           ? kNoValue
                                                        : op.inputs[0];
    const Axes in = axes(first);
    const Axes out = axes(op.outputs[0]);
    const bool is_allocation = op.type.find("empty") != std::string::npos && !op.attrs.empty();
    take_sizes(
        op, is_allocation ? op.attrs.data() : op.find(op.is_xnnpack() ? "new_shape" : "size"), out);
    if (op.type == "arange" && out.size() == 1) take_length(op, out[0]);
    switch (op.kind) {
      case Kind::Norm:
        if (in.size() > 1)
          fixed_.push_back((op.type == "native_layer_norm" ? in.back() : in[1]).id);
        return align(in, out);
      case Kind::Unary:
      case Kind::Binary:
      case Kind::Compare:
      case Kind::Where:
      case Kind::Cast:
      case Kind::Copy:
      case Kind::Softmax:
      case Kind::Expand:
      case Kind::Fill:
      case Kind::Move:
        for (const ValueId input : op.inputs) align(axes(input), out);
        return;
      case Kind::Convolution:
      case Kind::Pad:
        return slide(op, in, out);
      case Kind::Pool:
        return op.find("output_size") != nullptr ? align(in, out, 2) : slide(op, in, out);
      case Kind::Linear:
      case Kind::MatMul:
        return multiply(op, in, out);
      case Kind::View:
      case Kind::Reshape:
        if (op.attrs.empty()) return reshape(axes_of(first, true), axes_of(op.outputs[0], true));
        return reshape(in, out);
      case Kind::Transpose:
        return transpose(op, in, out);
      case Kind::Concat:
        for (const ValueId input : op.inputs) keep_others(op, axes(input), out);
        return;
      case Kind::Scatter:
        return align(in, out);
      case Kind::Slice:
        // With a symbolic end, it may cut a dynamic length from a static table.
        if (op.inputs.size() == 1 && in.size() == out.size() &&
            graph_[first].dynamic == graph_[op.result()].dynamic)
          align(in, out);
        for (const size_t axis : named_axes(op, in.size())) {
          if (graph_[first].dynamic) take_length(op, in[axis]);
        }
        [[fallthrough]];
      case Kind::Reduce:
        for (const ValueId output : op.outputs) keep_others(op, in, axes(output));
        return;
      case Kind::Gather:
        read_whole(op, in);
        if (takes_rows(op) && !in.empty()) align({in.begin() + 1, in.end()}, out);
        if (op.type == "embedding" && !out.empty()) {
          fixed_.push_back(out.back().id);
          align(axes(op.input("index")), {out.begin(), out.end() - 1});
        }
        return;
      default:
        if (op.type != "sym_size") return;
        for (const size_t axis : named_axes(op, in.size())) sizes_[op.outputs[0]] = in[axis];
    }
  }

  const Graph& graph_;
  std::vector<size_t> first_;  // for each value, the id of its first axis
  std::vector<size_t> parents_;
  std::vector<size_t> fixed_;
  Axes weighted_;                  // the channels that a weight is applied to
  std::map<ValueId, Axis> sizes_;  // the numbers that are the size of an axis
};

}  // namespace

std::vector<AxisGroup> varying_axes(const Graph& graph) {
  const auto is_dynamic = [&](ValueId input) { return graph[input].dynamic; };
  if (std::ranges::none_of(graph.inputs, is_dynamic)) return {};
  return AxisClasses(graph).groups();
}

ValueAxes axes_joined_to(const Graph& graph, const ValueAxes& some) {
  return AxisClasses(graph).joined_to(some);
}

}  // namespace modelwhy
