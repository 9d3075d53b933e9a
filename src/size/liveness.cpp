#include "size/liveness.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "backends/vulkan/nodes.h"
#include "formats/executorch/joins.h"
#include "size/workspace.h"

namespace modelwhy::size {
namespace {

// From the first to the last op that touches the memory, for all that is not a weight.
std::vector<Lifetime> lifetimes_of(const Graph& graph, const Dataflow& flow) {
  if (graph.ops.empty()) return {};
  const auto last_op = static_cast<OpId>(graph.ops.size() - 1);
  const auto parts = executorch::joined_places(graph, flow);
  std::map<ValueId, Lifetime> lifetimes;
  const auto touch = [&](ValueId id, OpId when) {
    const ValueId root = flow.root(id);
    const ValueId owner = parts.contains(root) ? parts.at(root).whole : root;
    const Value& value = graph[owner];
    if (value.is_constant() || value.storage == Storage::External || value.marks.expanded ||
        !value.sizing.sized || value.bytes() == 0)
      return;
    Lifetime& life =
        lifetimes.try_emplace(owner, Lifetime{owner, value.bytes(), when, when}).first->second;
    life.first = std::min(life.first, when);
    life.last = std::max(life.last, when);
  };
  for (const ValueId input : graph.inputs) {
    if (!flow.is_unused(input)) touch(input, 0);
  }
  for (const ValueId output : graph.outputs) touch(output, last_op);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph[id].storage != Storage::State) continue;
    touch(id, 0);
    touch(id, last_op);
  }
  for (OpId id = 0; id <= last_op; ++id) {
    for (const ValueId value : graph.ops[id].inputs) touch(value, id);
    for (const ValueId value : graph.ops[id].outputs) touch(value, id);
  }
  std::vector<Lifetime> result;
  for (const auto& [owner, life] : lifetimes) result.push_back(life);
  return result;
}

bool is_inside_call(const Op& op) { return op.is_xnnpack() || vulkan::is_in_call(op); }

Liveness totals_of(std::vector<Lifetime> tensors, size_t ops) {
  std::vector<int64_t> bytes(ops + 1);
  for (const Lifetime& life : tensors) {
    bytes[life.first] += life.bytes;
    bytes[life.last + 1] -= life.bytes;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  bytes.pop_back();
  return {std::move(tensors), std::move(bytes)};
}

// As XNNPACK holds them: with results that take over an operand's memory, and with nodes' scratch.
std::vector<Lifetime> in_workspace(const Graph& graph, const Dataflow& flow,
                                   std::vector<Lifetime> tensors) {
  std::map<ValueId, Lifetime*> places;
  for (Lifetime& life : tensors) places[life.owner] = &life;
  std::vector<Lifetime> scratch;
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Op& op = graph.ops[id];
    if (const int64_t bytes = scratch_bytes(graph, op); bytes > 0)
      scratch.push_back({kNoValue, bytes, id, id});
    for (const ValueId operand : reusable_operands(graph, flow, op)) {
      if (!places.contains(operand) || !places.contains(op.result())) continue;
      Lifetime*& result = places.at(op.result());
      places.at(operand)->last = result->last;
      result->bytes = 0;
      result = places.at(operand);
      break;
    }
  }
  std::erase_if(tensors, [](const Lifetime& life) { return life.bytes == 0; });
  tensors.insert(tensors.end(), scratch.begin(), scratch.end());
  return tensors;
}

}  // namespace

OpId Liveness::peak_op() const {
  return bytes.empty() ? kNoOp : static_cast<OpId>(std::ranges::max_element(bytes) - bytes.begin());
}

int64_t Liveness::peak_bytes() const { return bytes.empty() ? 0 : bytes[peak_op()]; }

std::vector<Lifetime> Liveness::at_peak() const {
  std::vector<Lifetime> alive = tensors;
  std::erase_if(alive, [peak = peak_op()](const Lifetime& life) {
    return life.first > peak || life.last < peak;
  });
  std::ranges::stable_sort(alive, std::greater(), &Lifetime::bytes);
  return alive;
}

MethodLiveness liveness_of_method(const Graph& graph) {
  const Dataflow flow(graph);
  const std::vector<Op>& ops = graph.ops;
  std::map<int32_t, std::pair<OpId, OpId>> calls;  // by instruction, its first and last node
  for (OpId id = 0; id < std::ssize(ops); ++id) {
    if (is_inside_call(ops[id]))
      calls.try_emplace(ops[id].instruction, id, id).first->second.second = id;
  }
  std::vector<Lifetime> planned;
  std::vector<Lifetime> workspace;
  for (Lifetime life : lifetimes_of(graph, flow)) {
    const Op& first = ops[life.first];
    const Op& last = ops[life.last];
    if (graph[life.owner].marks.inside_delegate ||
        (first.is_xnnpack() && first.instruction == last.instruction &&
         flow.producer(life.owner) != kNoOp && !flow.shares_returned_memory(life.owner))) {
      workspace.push_back(life);
    } else if (graph[life.owner].memory.planned) {
      if (is_inside_call(first)) life.first = calls.at(first.instruction).first;
      if (is_inside_call(last)) life.last = calls.at(last.instruction).second;
      planned.push_back(life);
    }
  }
  return {totals_of(std::move(planned), ops.size()),
          totals_of(in_workspace(graph, flow, std::move(workspace)), ops.size())};
}

Liveness liveness_of_program(const Graph& graph) {
  return totals_of(lifetimes_of(graph, Dataflow(graph)), graph.ops.size());
}

}  // namespace modelwhy::size
