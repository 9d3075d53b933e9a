// Elementwise ops, joins, slices, pads and means work in any order of axes. This pass gives each
// the order that leaves the fewest bytes to transpose.
//
// A net is a tensor with all its rearranged forms. It costs one transpose for each order that its
// users want, beyond the first. An existing transpose suggests an order, which is spread over the
// flexible ops around it; a minimum cut then picks the ones that should adopt it.

#include <algorithm>
#include <set>

#include "passes/pass.h"
#include "passes/xnnpack/min_cut.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layout.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

constexpr int kMostRounds = 12;
constexpr int64_t kBytesPerNode = 8192;  // copied in the time that it takes to start a node

using Orders = std::map<OpId, Ints>;

bool is_flexible(const Graph& graph, const Dataflow& flow, const Op& op) {
  const bool takes_any_order =
      op.kind == Kind::Unary || (op.kind == Kind::Binary && !op.is(Xnn::PReLU)) ||
      op.kind == Kind::Cast || op.kind == Kind::Concat || op.kind == Kind::Slice ||
      op.kind == Kind::Pad || op.is(Xnn::PendingMean);
  const auto can_move = [&](ValueId value) { return is_movable_by_node(graph[value]); };
  return op.is_xnnpack() && takes_any_order && flow.is_movable(op) && can_move(op.result()) &&
         std::ranges::all_of(op.inputs, can_move);
}

class Planner {
 public:
  explicit Planner(const Graph& graph)
      : graph_(graph), flow_(graph), nets_(graph.values.size()), pins_of_(graph.ops.size()) {
    find_nets();
  }

  Orders plan() {
    for (const std::vector<Pin>& pins : nets_) {
      const std::vector<const Layout*> forms = forms_among(pins);
      for (const Pin& pin : pins) {
        if (!sets_order(pin)) continue;
        const Layout::Runs present = pin.layout.runs();
        if (const auto order = pin.layout.order_to_base(); order && !pin.layout.is_contiguous())
          consider(pin.op, *order);
        for (const Layout* other : forms) {
          if (!pin.layout.is_contiguous() || other->runs() == present) continue;
          if (const auto order = other->as_transpose_of(pin.layout.shape()))
            consider(pin.op, *order);
        }
      }
    }
    return chosen_;
  }

 private:
  // One op's use of a net. `op` is kNoOp unless the op is flexible.
  struct Pin {
    OpId op = kNoOp;
    ValueId base = kNoValue;
    Layout layout;
  };

  // A net may have thousands of users, but they want few orders.
  static std::vector<const Layout*> forms_among(const std::vector<Pin>& pins) {
    std::set<Layout::Runs> seen;
    std::vector<const Layout*> forms;
    for (const Pin& pin : pins) {
      if (seen.insert(pin.layout.runs()).second) forms.push_back(&pin.layout);
    }
    return forms;
  }

  void find_nets() {
    std::map<ValueId, Pin> forms;
    const auto form_of = [&](ValueId value) {
      const auto found = forms.find(value);
      return found != forms.end() ? found->second : Pin{kNoOp, value, Layout(graph_[value].shape)};
    };
    const auto attach = [&](ValueId value, OpId op) {
      if (graph_[value].is_constant() || !graph_[value].is_tensor()) return;
      Pin pin = form_of(value);
      if (op != kNoOp) {
        const size_t rank = graph_[graph_.ops[op].result()].rank();
        const Ints shape = left_padded(graph_[value].shape, rank, 1);
        std::optional<Layout> aligned = pin.layout.reshaped(shape);
        pin = {op, pin.base, aligned ? std::move(*aligned) : Layout(shape)};
        pins_of_[op].push_back(pin);
      }
      nets_[pin.base].push_back(std::move(pin));
    };
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      if (graph_[value].storage != Storage::Computed) attach(value, kNoOp);
    }
    for (OpId id = 0; id < std::ssize(graph_.ops); ++id) {
      const Op& op = graph_.ops[id];
      if (is_rearranging(graph_, op) && flow_.is_movable(op)) {
        const Pin from = form_of(op.operand());
        if (auto layout = from.layout.after(graph_, op)) {
          forms.emplace(op.result(), Pin{kNoOp, from.base, std::move(*layout)});
          continue;
        }
      }
      const OpId user = is_flexible(graph_, flow_, op) ? id : kNoOp;
      for (const ValueId value : op.inputs) attach(value, user);
      for (const ValueId value : op.outputs) attach(value, user);
    }
    for (const ValueId output : graph_.outputs) attach(output, kNoOp);
  }

  // Whether the pin has every axis that its op has, so that its order settles the op's.
  bool sets_order(const Pin& pin) const {
    if (pin.op == kNoOp) return false;
    const Ints shape = pin.layout.shape();
    return std::ranges::all_of(pins_of_.at(pin.op), [&](const Pin& sibling) {
      return std::ranges::equal(shape, sibling.layout.shape(),
                                [](int64_t own, int64_t other) { return own > 1 || other == 1; });
    });
  }

  static Layout::Runs runs_under(const Pin& pin, const Orders& orders) {
    const auto order = orders.find(pin.op);
    return order == orders.end() ? pin.layout.runs() : pin.layout.transposed(order->second).runs();
  }

  Orders spread(OpId seed, const Ints& order) const {
    Orders orders = {{seed, order}};
    std::set<std::tuple<ValueId, Layout::Runs, Layout::Runs>> offered;  // to the users of a net
    for (std::vector<OpId> pending = {seed}; !pending.empty();) {
      const OpId op = pending.back();
      pending.pop_back();
      for (const Pin& pin : pins_of_.at(op)) {
        const Layout moved = Layout(pin.layout.shape()).transposed(orders.at(op));
        if (moved.is_contiguous() ||
            !offered.emplace(pin.base, pin.layout.runs(), moved.runs()).second)
          continue;
        for (const Pin& other : nets_.at(pin.base)) {
          if (orders.contains(other.op) || !sets_order(other) ||
              other.layout.runs() != pin.layout.runs())
            continue;
          if (const auto same = moved.as_transpose_of(other.layout.shape())) {
            orders[other.op] = *same;
            pending.push_back(other.op);
          }
        }
      }
    }
    return orders;
  }

  std::set<ValueId> nets_of(const Orders& orders) const {
    std::set<ValueId> bases;
    for (const auto& [op, order] : orders) {
      for (const Pin& pin : pins_of_.at(op)) bases.insert(pin.base);
    }
    return bases;
  }

  int64_t weight(ValueId base) const { return graph_[base].bytes() + kBytesPerNode; }

  int64_t cost(const std::set<ValueId>& bases, const Orders& orders) const {
    int64_t total = 0;
    for (const ValueId base : bases) {
      std::set<Layout::Runs> wanted;
      for (const Pin& pin : nets_.at(base)) wanted.insert(runs_under(pin, orders));
      total += weight(base) * (std::ssize(wanted) - 1);
    }
    return total;
  }

  Orders best_subset(Orders orders) const {
    std::map<OpId, int> items;
    for (const auto& [op, order] : orders) items.emplace(op, MinCut::kFirstItem + items.size());
    MinCut cut(items.size());
    for (const ValueId base : nets_of(orders)) {
      std::map<std::pair<Layout::Runs, Layout::Runs>, std::vector<int>>
          groups;  // by old and new order
      std::set<Layout::Runs> settled;
      for (const Pin& pin : nets_.at(base)) {
        if (const Layout::Runs moved = runs_under(pin, orders); moved != pin.layout.runs()) {
          groups[{pin.layout.runs(), moved}].push_back(items.at(pin.op));
        } else {
          settled.insert(moved);
        }
      }
      for (auto& [change, members] : groups) {
        if (settled.contains(change.first)) members.push_back(MinCut::kStay);
        if (settled.contains(change.second)) members.push_back(MinCut::kMove);
        cut.add_group(members, weight(base));
      }
    }
    const std::vector<bool> moved = cut.solve();
    std::erase_if(orders, [&](const auto& entry) { return !moved[items.at(entry.first)]; });
    return orders;
  }

  void consider(OpId seed, const Ints& order) {
    if (tried_.contains({seed, order})) return;
    const Orders region = spread(seed, order);
    tried_.insert(region.begin(), region.end());
    const Orders orders = best_subset(region);
    const std::set<ValueId> bases = nets_of(orders);
    // Costs are known only for nets that this round has not changed yet.
    if (std::ranges::any_of(bases, [&](ValueId base) { return changed_.contains(base); }) ||
        cost(bases, orders) >= cost(bases, {}))
      return;
    changed_.insert(bases.begin(), bases.end());
    chosen_.insert(orders.begin(), orders.end());
  }

  const Graph& graph_;
  const Dataflow flow_;
  std::vector<std::vector<Pin>> nets_;     // by base
  std::vector<std::vector<Pin>> pins_of_;  // by op
  std::set<std::pair<OpId, Ints>> tried_;
  std::set<ValueId> changed_;
  Orders chosen_;
};

// The op on transposed inputs, transposed back. The transposes then cancel with their neighbours.
void reorder(Rewriter& r, Op op, const Ints& order) {
  if (!op.is(Xnn::PendingMean)) transpose_attributes(op, order);
  std::vector<ValueId> inputs;
  for (const ValueId input : op.inputs) {
    const bool is_scalar = op.kind == Kind::Binary && r[input].elements() == 1;
    inputs.push_back(is_scalar ? input : transpose(r, with_rank(r, input, order.size()), order));
  }
  const ValueId result = op.is(Xnn::PendingMean) ? transposed_mean(r, op, inputs.front(), order)
                                                 : rebuilt(r, op, inputs);
  r.replace(transpose(r, result, inverse_of(order)));
}

size_t choose_layouts(Graph& graph, const Options& options, Ledger& ledger) {
  size_t count = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    const Orders orders = Planner(graph).plan();
    const size_t reordered = Rewriter(graph, options, ledger).sweep([&](Rewriter& r, const Op& op) {
      if (const auto order = orders.find(static_cast<OpId>(&op - graph.ops.data()));
          order != orders.end())
        reorder(r, op, order->second);
    });
    if (reordered == 0) break;
    count += reordered;
    Rewriter(graph, options, ledger).sweep(std::get<Pass::OnOp>(kTransposes.body));
    std::get<Pass::OnGraph>(kDuplicates.body)(graph, options, ledger);
  }
  return count;
}

}  // namespace

const Pass kLayouts = {.info = {.name = "layouts",
                                .description = "ops given the axis order of their neighbours",
                                .phase = Phase::Target,
                                .exactness = Exactness::Rounding,
                                .repairs = "edge-transposes"},
                       .body = choose_layouts};

}  // namespace modelwhy::passes
