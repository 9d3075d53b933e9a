#include "traces/executorch/op_times.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "backends/vulkan/nodes.h"
#include "traces/executorch/alignment.h"
#include "traces/executorch/vulkan_events.h"

namespace modelwhy::executorch {
namespace {

// Adds up the times of a method's routes, each by its weight.
class OpCharges {
 public:
  OpCharges(const Graph& graph, const OpTimes& predicted)
      : graph_(graph), predicted_(predicted), ops_at_(ops_by_instruction(graph)) {
    times_.op_ms.resize(graph.ops.size());
    times_.op_low_ms.resize(graph.ops.size());
    times_.delegate_overhead_ms.resize(ops_at_.empty() ? 0 : ops_at_.rbegin()->first + 1);
  }

  void add(const Route& route, double weight) {
    call_ms_ += weight * route.call_ms.median;
    between_ms_ += weight * route.between_ms;
    for (const Step& step : route.steps) {
      const auto ops = ops_at_.find(step.instruction);
      if (ops != ops_at_.end() && is_in_open_call(*ops->second[0]) && !step.inner.empty()) {
        charge_events(step, ops->second, weight);
        continue;
      }
      if (!step.inner.empty()) between_ms_ -= weight * step.own_ms;
      if (ops == ops_at_.end()) {
        between_ms_ += weight * step.ms.median;
      } else {
        share_out(ops->second, step.ms, weight);
      }
    }
  }

  OpTimes finish() {
    set_rest_of_call(times_, call_ms_, std::max(between_ms_, 0.0));
    return std::move(times_);
  }

 private:
  void share_out(std::span<const Op* const> ops, const Spread& ms, double weight) {
    const auto guess = [&](const Op* op) {
      return predicted_.op_ms[op - graph_.ops.data()] + 1e-9;
    };
    double whole = 0;
    for (const Op* op : ops) whole += guess(op);
    for (const Op* op : ops) {
      const double share = weight * (guess(op) / whole);
      times_.op_ms[op - graph_.ops.data()] += share * ms.median;
      times_.op_low_ms[op - graph_.ops.data()] += share * ms.low;
    }
  }

  // XNNPACK's are slow to find, and the same in each route and each turn of a loop.
  const std::vector<Owners>& owners_of(const Step& step, const std::vector<const Op*>& ops) {
    std::vector<Owners>& owners = owners_at_[step.instruction];
    if (!ops[0]->is_xnnpack()) {
      owners =
          align_vulkan_events(ops, step.inner).value_or(std::vector<Owners>(step.inner.size()));
    } else if (owners.size() != step.inner.size()) {
      owners.clear();
      for (const int node : align_operators(ops, step.inner))
        owners.push_back({static_cast<size_t>(std::max(node, 0)), static_cast<size_t>(node + 1)});
    }
    return owners;
  }

  void charge_events(const Step& step, const std::vector<const Op*>& ops, double weight) {
    const std::vector<Owners>& owners = owners_of(step, ops);
    std::map<Owners, Spread> sums;
    for (size_t i = 0; i < owners.size(); ++i) {
      Spread& sum = sums[owners[i]];
      sum = {sum.median + step.inner[i].ms.median, sum.low + step.inner[i].ms.low};
    }
    double unowned_ms = 0;
    for (const auto& [some, ms] : sums) {
      if (some.first == some.last) unowned_ms += ms.median;
      share_out(std::span(ops).subspan(some.first, some.last - some.first), ms, weight);
    }
    times_.delegate_overhead_ms[step.instruction] += weight * (step.own_ms + unowned_ms);
    between_ms_ += weight * unowned_ms;
  }

  const Graph& graph_;
  const OpTimes& predicted_;
  OpsByInstruction ops_at_;
  std::map<int32_t, std::vector<Owners>> owners_at_;
  OpTimes times_{.basis = Basis::Measured};
  double call_ms_ = 0;
  double between_ms_ = 0;
};

}  // namespace

bool is_in_open_call(const Op& op) { return op.is_xnnpack() || vulkan::is_in_call(op); }

OpsByInstruction ops_by_instruction(const Graph& graph) {
  OpsByInstruction ops_at;
  for (const Op& op : graph.ops) {
    if (op.instruction >= 0) ops_at[op.instruction].push_back(&op);
  }
  return ops_at;
}

OpTimes op_times(const Graph& graph, const std::vector<Route>& routes, const OpTimes& predicted) {
  OpCharges charges(graph, predicted);
  for (const Route& route : routes) charges.add(route, share_of_calls(route, routes));
  return charges.finish();
}

void set_rest_of_call(OpTimes& times, double call_ms, double between_ms) {
  constexpr double kNanosecond = 1e-6;  // less is the error of the sums
  const double ops_ms = std::accumulate(times.op_ms.begin(), times.op_ms.end(), 0.0);
  times.rest_ms = call_ms - ops_ms < kNanosecond ? 0 : call_ms - ops_ms;
  times.stall_ms = times.rest_ms - between_ms < kNanosecond ? 0 : times.rest_ms - between_ms;
}

double share_of_calls(const Route& route, const std::vector<Route>& routes) {
  const auto calls = [](const Route& one) { return std::max(static_cast<double>(one.calls), 1.0); };
  double all = 0;
  for (const Route& other : routes) all += calls(other);
  return calls(route) / all;
}

}  // namespace modelwhy::executorch
