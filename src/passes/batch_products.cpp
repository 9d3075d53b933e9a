// Products of few rows are bound by reading the weight. Those that share a weight, and do not
// depend on each other, become one product that reads it once.

#include <algorithm>
#include <set>

#include "executorch/xnn_nodes.h"
#include "passes/build.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

// From about this many rows a product is bound by arithmetic, and joining them only adds copies.
constexpr int64_t kMostRows = 16;

int64_t rows_of(const Value& input) { return input.elements() / input.shape.back(); }

bool is_narrow_product(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (op.type != "FullyConnected" || !flow.is_movable(op) || executorch::has_fused_clamp(op))
    return false;
  const Value& input = graph[op.inputs[0]];
  return is_plain_float(input) && !input.dynamic && input.rank() > 0 && input.elements() > 0 &&
         rows_of(input) <= kMostRows && executorch::is_packed_at_load(graph, op, 1);
}

// Finds the products that can join the one at `first`, and makes them neighbours: whatever reads
// their results moves behind the last. Returns their results.
std::vector<ValueId> bring_together(Graph& graph, const Dataflow& flow, size_t first) {
  const Op& leader = graph.ops[first];
  std::vector<ValueId> members = {leader.outputs[0]};
  std::set<ValueId> derived = {leader.outputs[0]};
  size_t end = first + 1;
  for (size_t id = first + 1; id < graph.ops.size(); ++id) {
    const Op& op = graph.ops[id];
    const bool depends =
        std::ranges::any_of(op.inputs, [&](ValueId input) { return derived.contains(input); });
    if (op.is_control_flow() || (depends && !flow.is_movable(op))) break;
    const bool joins = !depends && is_narrow_product(graph, flow, op) &&
                       executorch::flags_of(op) == executorch::flags_of(leader) &&
                       std::equal(op.inputs.begin() + 1, op.inputs.end(), leader.inputs.begin() + 1,
                                  leader.inputs.end());
    if (depends || joins) derived.insert(op.outputs.begin(), op.outputs.end());
    if (!joins) continue;
    members.push_back(op.outputs[0]);
    end = id + 1;
  }
  std::ranges::stable_sort(graph.ops.begin() + static_cast<ptrdiff_t>(first),
                           graph.ops.begin() + static_cast<ptrdiff_t>(end), {}, [&](const Op& op) {
                             if (op.outputs.empty() || !derived.contains(op.outputs[0])) return 0;
                             return std::ranges::count(members, op.outputs[0]) > 0 ? 1 : 2;
                           });
  return members;
}

size_t join(Graph& graph, const Options& options, const std::vector<ValueId>& members) {
  ValueId whole = kNoValue;
  int64_t row = 0;
  return Rewriter::sweep(graph, options, [&](Rewriter& r, const Op& op) {
    if (std::ranges::count(members, op.outputs[0]) == 0) return;
    ValueId product = whole;
    if (op.outputs[0] == members[0]) {
      std::vector<ValueId> parts;
      for (const ValueId member : members) {
        const ValueId input = r.graph().ops[r.flow().producer(member)].inputs[0];
        parts.push_back(reshape(r, input, {rows_of(r[input]), r[input].shape.back()}));
      }
      std::vector<ValueId> inputs = op.inputs;
      inputs[0] = concat(r, parts, 0);
      product = rebuilt(r, op, inputs);
    }
    require(product != kNoValue);
    const int64_t rows = rows_of(r[op.inputs[0]]);
    row += rows;
    r.replace(reshape(r, slice(r, product, 0, row - rows, rows), r[op.outputs[0]].shape));
    whole = product;
  });
}

}  // namespace

size_t batch_products(Graph& graph, const Options& options) {
  size_t count = 0;
  std::optional<Dataflow> flow(graph);
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    const Op& op = graph.ops[id];
    if (!is_narrow_product(graph, *flow, op) || flow->has_one_use(op.inputs[1])) continue;
    const std::vector<ValueId> members = bring_together(graph, *flow, id);
    if (members.size() == 1) continue;
    const size_t joined = join(graph, options, members);
    count += joined;
    flow.emplace(graph);
    if (joined > 0) --id;  // another op has moved into this place
  }
  return count;
}

}  // namespace modelwhy::passes
