#include "formats/executorch/memory_plan.h"

#include <algorithm>

namespace modelwhy::executorch {
namespace {

constexpr int64_t kAlignment = 16;  // the exporter's

struct Block {
  ValueId owner = kNoValue;
  int64_t size = 0;
  OpId first = 0;  // both ends count
  OpId last = 0;
  bool input = false;
  bool output = false;
  int64_t offset = 0;

  // Callers feed a result back as the next input, which would be copied over it or its siblings.
  bool conflicts_with(const Block& other) const {
    return (first <= other.last && other.first <= last) || (input && other.output) ||
           (output && other.input);
  }
};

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

std::vector<Block> live_blocks(const Graph& graph, const Dataflow& flow) {
  const auto end = static_cast<OpId>(graph.ops.size());
  std::map<ValueId, Block> blocks;
  const auto touch = [&](ValueId value, OpId when) -> Block* {
    const ValueId owner = flow.root(value);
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

// States first, in their old order, by which the check pairs them up. Then the largest first, each
// into the lowest gap among the blocks that it conflicts with.
MemoryPlan plan_memory(const Graph& graph, const Dataflow& flow) {
  std::vector<Block> blocks = live_blocks(graph, flow);
  std::ranges::stable_sort(blocks, {}, [&](const Block& block) {
    const Value& owner = graph[block.owner];
    return owner.storage == Storage::State ? std::pair(0, owner.memory.offset)
                                           : std::pair(1, -block.size);
  });
  MemoryPlan plan;
  std::vector<const Block*> placed;  // by offset
  for (Block& block : blocks) {
    for (const Block* other : placed) {
      if (block.offset + block.size <= other->offset) break;
      if (block.conflicts_with(*other))
        block.offset = std::max(block.offset, other->offset + other->size);
    }
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), &block);
    plan.offsets[block.owner] = block.offset;
    plan.bytes = std::max(plan.bytes, block.offset + block.size + kSpareBytes);
  }
  return plan;
}

}  // namespace modelwhy::executorch
