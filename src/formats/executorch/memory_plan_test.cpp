#include "formats/executorch/memory_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace modelwhy::executorch {
namespace {

// Op i makes value i + 1, from the value before it and from a random earlier one.
Graph random_chain(std::mt19937& random, int ops) {
  const auto tensor = [&](Storage storage) {
    return Value{.shape = {1 + static_cast<int64_t>(random() % 100)}, .storage = storage};
  };
  Graph graph;
  graph.inputs = {graph.add(tensor(Storage::Input))};
  for (ValueId last = 0; last < ops; ++last) {
    graph.ops.push_back({.backend = std::string(kKernelDevice),
                         .inputs = {last, static_cast<ValueId>(random() % (last + 1))},
                         .outputs = {graph.add(tensor(Storage::Computed))}});
  }
  graph.outputs = {ops};
  return graph;
}

TEST(MemoryPlan, NothingIsOverwrittenBeforeItsLastUse) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    const Graph graph = random_chain(random, 30);
    const MemoryPlan plan = plan_memory(graph, Dataflow(graph));
    std::vector<ValueId> arena(plan.bytes, kNoValue);
    const auto write = [&](ValueId value) {
      std::fill_n(arena.begin() + plan.offsets.at(value), graph[value].bytes(), value);
    };
    write(graph.inputs[0]);
    for (const Op& op : graph.ops) {
      write(op.outputs[0]);
      for (const ValueId input : op.inputs)
        ASSERT_EQ(std::ranges::count(arena, input), graph[input].bytes()) << "trial " << trial;
    }
    int64_t unshared = 0;
    for (const Value& value : graph.values) unshared += value.bytes();
    EXPECT_LT(plan.bytes, unshared);
  }
}

}  // namespace
}  // namespace modelwhy::executorch
