#include "traces/op_times.h"

#include <algorithm>
#include <map>

#include "executorch/xnn_nodes.h"

namespace modelwhy {
namespace {

// How well an operator's name fits a node: 0 not at all, 1 as XNNPACK may rewrite it, 2 exactly.
int fit(const Op& node, std::string_view trace_name, std::string_view name) {
  if (name.substr(0, name.find(" (")) == trace_name) return 2;
  const auto mentions = [&](std::string_view word) {
    return name.find(word) != std::string_view::npos;
  };
  if (node.kind == Kind::Linear || node.kind == Kind::Convolution || node.kind == Kind::MatMul) {
    return mentions("Fully Connected") || mentions("Matrix Multiply") ? 1 : 0;
  }
  if (node.moves_bytes()) return mentions("Copy") || mentions("Reshape") ? 1 : 0;
  const bool is_elementwise = node.kind == Kind::Unary || node.kind == Kind::Binary;
  return is_elementwise && mentions("Elementwise") ? 1 : 0;
}

}  // namespace

std::vector<int> align_operators(const std::vector<const Op*>& nodes,
                                 const std::vector<TracedInstruction::Operator>& operators) {
  // best[i][j]: the score of nodes from i on against operators from j on.
  std::vector best(nodes.size() + 1, std::vector<int32_t>(operators.size() + 1));
  std::vector<std::string_view> names;
  names.reserve(nodes.size());
  for (const Op* node : nodes) names.push_back(executorch::find_node_type(node->type)->trace_name);
  const auto paired = [&](size_t i, size_t j) {
    const int score = fit(*nodes[i], names[i], operators[j].name);
    return score > 0 ? score + best[i + 1][j + 1] : 0;
  };
  for (size_t i = nodes.size(); i-- > 0;) {
    for (size_t j = operators.size(); j-- > 0;)
      best[i][j] = std::max({paired(i, j), best[i + 1][j], best[i][j + 1]});
  }
  std::vector<int> owners(operators.size(), -1);
  for (size_t i = 0, j = 0; i < nodes.size() && j < operators.size();) {
    if (paired(i, j) == best[i][j] && best[i][j] > 0) {
      owners[j++] = static_cast<int>(i++);
    } else if (best[i + 1][j] == best[i][j]) {
      ++i;
    } else {
      ++j;
    }
  }
  // An added operator prepares the input of the next one.
  for (size_t j = owners.size(); j-- > 1;) {
    if (owners[j - 1] < 0) owners[j - 1] = owners[j];
  }
  return owners;
}

OpTimes op_times(const Graph& graph, const std::vector<TracedCall>& calls) {
  std::map<int32_t, std::vector<const Op*>> ops_at;
  for (const Op& op : graph.ops) {
    if (op.instruction >= 0) ops_at[op.instruction].push_back(&op);
  }
  const size_t instructions = ops_at.empty() ? 0 : ops_at.rbegin()->first + 1;
  // By op or instruction, then by call.
  std::vector op_samples(graph.ops.size(), std::vector<double>(calls.size()));
  std::vector overhead_samples(instructions, std::vector<double>(calls.size()));
  std::vector<double> between_samples;
  std::map<int32_t, std::vector<int>> owners_at;

  for (size_t call = 0; call < calls.size(); ++call) {
    double between = calls[call].ms;
    for (const TracedInstruction& ran : calls[call].instructions) {
      if (!ops_at.contains(ran.number)) continue;
      between -= ran.ms;
      const std::vector<const Op*>& ops = ops_at.at(ran.number);
      if (!ops[0]->is_xnnpack()) {
        op_samples[ops[0] - graph.ops.data()][call] += ran.ms;
        continue;
      }
      std::vector<int>& owners = owners_at[ran.number];
      if (owners.size() != ran.operators.size()) owners = align_operators(ops, ran.operators);
      overhead_samples[ran.number][call] += ran.ms;
      for (size_t i = 0; i < owners.size(); ++i) {
        if (owners[i] < 0) continue;
        op_samples[ops[owners[i]] - graph.ops.data()][call] += ran.operators[i].ms;
        overhead_samples[ran.number][call] -= ran.operators[i].ms;
      }
    }
    between_samples.push_back(between);
  }

  const auto median = [](const std::vector<double>& samples) {
    return std::max(spread_of(samples).median, 0.0);
  };
  OpTimes times{.basis = Basis::Measured, .rest_ms = median(between_samples)};
  for (const auto& samples : op_samples) times.op_ms.push_back(median(samples));
  for (const auto& samples : overhead_samples)
    times.rest_ms += times.delegate_overhead_ms.emplace_back(median(samples));
  return times;
}

}  // namespace modelwhy
