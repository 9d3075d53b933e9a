// Products of few rows are bound by reading the weight. Those that share a weight, and do not
// depend on each other, become one product that reads it once.

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "ir/ops/nodes.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

// From about this many rows a product is bound by arithmetic, and joining them only adds copies.
constexpr int64_t kMostRows = 16;
// The search ends at these, or it would cross the whole graph for each step of an unrolled loop.
constexpr size_t kFarthestOps = 4096;  // from the last product that joined
constexpr int kMostDependent = 8;      // products in a row with the weight, that need a result

int64_t rows_of(const Value& input) { return input.elements() / input.shape.back(); }

bool is_narrow_matmul(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (!op.is(Xnn::FullyConnected) || !flow.is_movable(op) || executorch::has_fused_clamp(op))
    return false;
  const Value& input = graph[op.operand()];
  return is_plain_float(input) && !input.dynamic && input.rank() > 0 && input.elements() > 0 &&
         rows_of(input) <= kMostRows && executorch::is_packed_at_load(graph, op, 1);
}

// The results of products that are neighbours and will be joined, by the result of each.
using Groups = std::map<ValueId, std::shared_ptr<const std::vector<ValueId>>>;

bool is_grouped(const Groups& groups, const Op& op) {
  return !op.outputs.empty() && groups.contains(op.result());
}

// Finds the products that can join the one at `first`, and makes them neighbours: whatever reads
// their results moves behind the last. Returns their results. Other groups are not disturbed.
std::vector<ValueId> bring_together(Graph& graph, const Dataflow& flow, const Groups& groups,
                                    size_t first) {
  const Op& leader = graph.ops[first];
  std::vector<ValueId> members = {leader.result()};
  std::set<ValueId> derived = {leader.result()};
  size_t end = first + 1;
  int dependent = 0;
  for (size_t id = end; id < std::min(graph.ops.size(), end + kFarthestOps); ++id) {
    const Op& op = graph.ops[id];
    const bool depends =
        std::ranges::any_of(op.inputs, [&](ValueId input) { return derived.contains(input); });
    if (op.is_control_flow() || is_grouped(groups, op) || (depends && !flow.is_movable(op))) break;
    if (depends && op.is(Xnn::FullyConnected) && LayerOp{op}.weight() == LayerOp{leader}.weight())
      ++dependent;
    if (dependent > kMostDependent) break;
    const bool joins = !depends && is_narrow_matmul(graph, flow, op) &&
                       executorch::flags_of(op) == executorch::flags_of(leader) &&
                       LayerOp{op}.weight() == LayerOp{leader}.weight() &&
                       LayerOp{op}.bias() == LayerOp{leader}.bias();
    if (depends || joins) derived.insert(op.outputs.begin(), op.outputs.end());
    if (!joins) continue;
    members.push_back(op.result());
    end = id + 1;
    dependent = 0;
  }
  std::ranges::stable_sort(graph.ops.begin() + static_cast<ptrdiff_t>(first),
                           graph.ops.begin() + static_cast<ptrdiff_t>(end), {}, [&](const Op& op) {
                             if (op.outputs.empty() || !derived.contains(op.result())) return 0;
                             return std::ranges::count(members, op.result()) > 0 ? 1 : 2;
                           });
  return members;
}

size_t join_groups(Rewriter rewriter, const Groups& groups) {
  ValueId whole = kNoValue;
  int64_t row = 0;
  return rewriter.sweep([&](Rewriter& r, const Op& op) {
    if (!is_grouped(groups, op)) return;
    const std::vector<ValueId>& members = *groups.at(op.result());
    ValueId product = whole;
    if (op.result() == members[0]) {
      whole = kNoValue;
      row = 0;
      std::vector<ValueId> parts;
      for (const ValueId member : members) {
        const ValueId input = r.graph().ops[r.flow().producer(member)].operand();
        parts.push_back(reshape(r, input, {rows_of(r[input]), r[input].shape.back()}));
      }
      product = Layer{&op, concat(r, parts, 0), LayerOp{op}.weight(), LayerOp{op}.bias()}.emit(r);
    }
    require(product != kNoValue, "the first matmul of its group could not be joined");
    const int64_t rows = rows_of(r[op.operand()]);
    row += rows;
    r.replace(reshape(r, slice(r, product, 0, row - rows, rows), r[op.result()].shape));
    whole = product;
  });
}

Groups find_groups(Graph& graph) {
  const Dataflow flow(graph);  // only its facts about values are used, which outlast the moves
  Groups groups;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    const Op& op = graph.ops[id];
    if (!is_narrow_matmul(graph, flow, op) || flow.has_one_use(LayerOp{op}.weight()) ||
        is_grouped(groups, op))
      continue;
    const auto members =
        std::make_shared<const std::vector<ValueId>>(bring_together(graph, flow, groups, id));
    if (members->size() == 1) continue;
    for (const ValueId member : *members) groups[member] = members;
    --id;  // another op may have moved into this place
  }
  return groups;
}

size_t join_matmuls(Graph& graph, const Options& options, Ledger& ledger) {
  constexpr int kMostRounds = 16;  // a group that another stood in the way of needs one more
  size_t count = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    const Groups groups = find_groups(graph);
    const size_t joined =
        groups.empty() ? 0 : join_groups(Rewriter(graph, options, ledger), groups);
    if (joined == 0) break;
    count += joined;
  }
  return count;
}

}  // namespace

const Pass kSharedWeights = {.info = {.name = "shared-weights",
                                      .description = "matmuls with one weight joined",
                                      .phase = Phase::Simplify,
                                      .exactness = Exactness::Rounding,
                                      .repairs = "repeated-packing"},
                             .body = join_matmuls};

}  // namespace modelwhy::passes
