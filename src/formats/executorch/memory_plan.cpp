#include "formats/executorch/memory_plan.h"

#include <algorithm>

#include "formats/executorch/joins.h"
#include "formats/executorch/placement.h"

namespace modelwhy::executorch {
namespace {

constexpr int64_t kAlignment = 16;  // the exporter's

// A value made before a loop and read in it is needed again on the next turn.
void extend_over_loops(const Graph& graph, std::map<ValueId, Block>& blocks) {
  std::map<int64_t, OpId> labels;
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Op& op = graph.ops[id];
    if (op.kind == Kind::Label) labels[op.integer("label")] = id;
    if (op.kind != Kind::Jump || !labels.contains(op.integer("label"))) continue;
    const OpId start = labels.at(op.integer("label"));
    for (auto& [owner, block] : blocks) {
      if (block.first < start && block.last > start) block.last = std::max(block.last, id);
    }
  }
}

std::vector<Block> live_blocks(const Graph& graph, const Dataflow& flow,
                               const std::map<ValueId, JoinedPlace>& parts) {
  const auto end = static_cast<OpId>(graph.ops.size());
  std::map<ValueId, Block> blocks;
  const auto touch = [&](ValueId value, OpId when) -> Block* {
    const ValueId root = flow.root(value);
    const ValueId owner = parts.contains(root) ? parts.at(root).whole : root;
    const Value& type = graph[owner];
    const bool in_file = type.is_constant() || type.storage == Storage::External;
    if (!type.is_tensor() || !type.memory.planned || in_file || type.memory.arena != 0)
      return nullptr;
    const auto size = static_cast<int64_t>(align_up(type.bytes(), kAlignment));
    Block& block = blocks.try_emplace(owner, Block{owner, size, when, when}).first->second;
    block.first = std::min(block.first, when);
    block.last = std::max(block.last, when);
    return &block;
  };
  const auto keep_throughout = [&](ValueId value) {
    touch(value, -1);
    touch(value, end);
  };

  for (const ValueId input : graph.inputs) {
    if (Block* block = touch(input, -1)) block->input = true;
  }
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph[id].storage == Storage::State) keep_throughout(id);
  }
  for (OpId id = 0; id < end; ++id) {
    const Op& op = graph.ops[id];
    for (const ValueId value : op.inputs) touch(value, id);
    for (const ValueId value : op.outputs) touch(value, id);
    if (op.kind == Kind::Move) keep_throughout(op.inputs[0]);  // it lives on under another name
  }
  for (const ValueId output : graph.outputs) {
    if (Block* block = touch(output, end)) block->output = true;
  }
  extend_over_loops(graph, blocks);

  std::vector<Block> result;
  result.reserve(blocks.size());
  for (const auto& [owner, block] : blocks) result.push_back(block);
  return result;
}

}  // namespace

// States first, in their old order, by which the check pairs them up. Then the largest first.
MemoryPlan plan_memory(const Graph& graph, const Dataflow& flow) {
  const std::map<ValueId, JoinedPlace> parts = joined_places(graph, flow);
  std::vector<Block> blocks = live_blocks(graph, flow, parts);
  std::ranges::stable_sort(blocks, {}, [&](const Block& block) {
    const Value& owner = graph[block.owner];
    return owner.storage == Storage::State ? std::pair(0, owner.memory.offset)
                                           : std::pair(1, -block.size);
  });
  MemoryPlan plan;
  if (!blocks.empty()) plan.bytes = place_in_order(blocks) + kSpareBytes;
  for (const Block& block : blocks) plan.offsets[block.owner] = block.offset;
  for (const auto& [part, place] : parts)
    plan.offsets[part] = plan.offsets.at(place.whole) + place.offset;
  return plan;
}

}  // namespace modelwhy::executorch
