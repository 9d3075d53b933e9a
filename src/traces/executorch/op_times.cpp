#include "traces/executorch/op_times.h"

#include <algorithm>

#include "traces/executorch/alignment.h"

namespace modelwhy::executorch {

OpsByInstruction ops_by_instruction(const Graph& graph) {
  OpsByInstruction ops_at;
  for (const Op& op : graph.ops) {
    if (op.instruction >= 0) ops_at[op.instruction].push_back(&op);
  }
  return ops_at;
}

OpTimes op_times(const Graph& graph, const std::vector<Route>& routes, const OpTimes& predicted) {
  const OpsByInstruction ops_at = ops_by_instruction(graph);
  OpTimes times{.basis = Basis::Measured};
  times.op_ms.resize(graph.ops.size());
  times.op_low_ms.resize(graph.ops.size());
  times.delegate_overhead_ms.resize(ops_at.empty() ? 0 : ops_at.rbegin()->first + 1);
  std::map<int32_t, std::vector<int>> owners_at;
  for (const Route& route : routes) {
    const double weight = share_of_calls(route, routes);
    const auto charge = [&](const Op* op, const Spread& ms) {
      times.op_ms[op - graph.ops.data()] += weight * ms.median;
      times.op_low_ms[op - graph.ops.data()] += weight * ms.low;
    };
    times.rest_ms += weight * route.between_ms;
    for (const Step& step : route.steps) {
      if (!ops_at.contains(step.instruction)) continue;
      const std::vector<const Op*>& ops = ops_at.at(step.instruction);
      if (!ops[0]->is_xnnpack()) {
        charge(ops[0], step.ms);
        continue;
      }
      if (step.inner.empty()) {
        const auto guess = [&](const Op* op) {
          return predicted.op_ms[op - graph.ops.data()] + 1e-9;
        };
        double whole = 0;
        for (const Op* op : ops) whole += guess(op);
        for (const Op* op : ops)
          charge(op, {step.ms.median * guess(op) / whole, step.ms.low * guess(op) / whole});
        continue;
      }
      std::vector<int>& owners = owners_at[step.instruction];
      if (owners.size() != step.inner.size()) owners = align_operators(ops, step.inner);
      double overhead = step.own_ms;
      for (size_t i = 0; i < owners.size(); ++i) {
        if (owners[i] >= 0) charge(ops[owners[i]], step.inner[i].ms);
        if (owners[i] < 0) overhead += step.inner[i].ms.median;
      }
      times.delegate_overhead_ms[step.instruction] += weight * overhead;
      times.rest_ms += weight * overhead;
    }
  }
  return times;
}

double share_of_calls(const Route& route, const std::vector<Route>& routes) {
  const auto calls = [](const Route& one) { return std::max(static_cast<double>(one.calls), 1.0); };
  double all = 0;
  for (const Route& other : routes) all += calls(other);
  return calls(route) / all;
}

}  // namespace modelwhy::executorch
