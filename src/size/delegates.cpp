#include "size/delegates.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "formats/executorch/packed_names.h"
#include "formats/executorch/placement.h"
#include "formats/executorch/pointer_tables.h"

namespace modelwhy::size {
namespace {

// Measured like kBytesOfANode.

constexpr int64_t kBytesOfCode = 1'500'000;

// glibc maps larger blocks, and returns them when they are freed. It does so with smaller ones too,
// until it has freed the first.
constexpr int64_t kMostBytesOnHeap = 32 << 20;

// The first call of one delegate.
struct Call {
  int32_t number = 0;
  std::vector<executorch::Block> blocks;
  std::set<ValueId> weights;
  int64_t table_bytes = 0;
  int64_t nodes = 0;
};

// By instruction.
std::map<int32_t, Call> first_calls(const Graph& method, const Liveness& workspace) {
  std::map<int32_t, Call> calls;
  std::map<const Payload*, int32_t> firsts;
  for (const Op& op : method.ops) {
    if (!op.is_xnnpack() ||
        (op.payload &&
         firsts.try_emplace(op.payload.get(), op.instruction).first->second != op.instruction))
      continue;
    Call& call = calls[op.instruction];
    call.number = op.payload ? op.payload->number : 0;
    ++call.nodes;
    if (!executorch::has_transient_table(op))
      call.table_bytes += executorch::table_bytes(method, op);
    if (executorch::packs_weights(method, op))
      call.weights.insert(op.inputs.begin() + 1, op.inputs.end());
  }
  for (const Lifetime& life : workspace.tensors) {
    const Op& op = method.ops[life.first];
    if (op.is_xnnpack() && calls.contains(op.instruction))
      calls.at(op.instruction).blocks.push_back({life.owner, life.bytes, life.first, life.last});
  }
  return calls;
}

}  // namespace

int64_t loading_excess(const Ints& weight_bytes) {
  int64_t excess = 0;
  int64_t to_come = 0;
  for (const int64_t bytes : std::views::reverse(weight_bytes)) {
    excess = std::max(excess, bytes - to_come);
    to_come += bytes;
  }
  return excess;
}

DelegateMemory delegate_memory_of(const Graph& method, const Liveness& workspace) {
  DelegateMemory memory;
  int64_t growing_peak = 0;
  std::multimap<int32_t, std::pair<int64_t, int64_t>> weights;  // by number: all, and on the heap
  for (auto& [instruction, call] : first_calls(method, workspace)) {
    std::ranges::stable_sort(call.blocks, std::greater(), &executorch::Block::size);
    const int64_t bytes = executorch::place_in_order(call.blocks);
    memory.table_bytes += call.table_bytes;
    memory.record_bytes += call.nodes * kBytesOfANode;
    if (bytes > memory.workspace_bytes)
      growing_peak = memory.table_bytes + std::exchange(memory.workspace_bytes, bytes) + bytes;
    auto& [read, on_heap] = weights.emplace(call.number, std::pair(0, 0))->second;
    for (const ValueId weight : call.weights) {
      read += method[weight].bytes();
      on_heap += method[weight].bytes() <= kMostBytesOnHeap ? method[weight].bytes() : 0;
    }
  }
  if (!method.ops.empty()) memory.record_bytes += kBytesOfCode;
  Ints in_order;
  for (const auto& [read, on_heap] : std::views::values(weights)) {
    if (!in_order.empty()) memory.freed_bytes = std::max(memory.freed_bytes - on_heap / 2, on_heap);
    in_order.push_back(read);
  }
  // Packed weights split the gaps, which then do not fit the next. The benchmark's models lose
  // this.
  memory.freed_bytes += memory.freed_bytes * 3 / 4;
  const int64_t running = memory.table_bytes + memory.workspace_bytes;
  memory.growing_bytes = std::max<int64_t>(growing_peak - running, 0);
  memory.loading_bytes = std::max<int64_t>(
      loading_excess(in_order) - running - memory.growing_bytes - memory.freed_bytes, 0);
  return memory;
}

}  // namespace modelwhy::size
