#include "traces/executorch/alignment.h"

#include <gtest/gtest.h>

#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

// Only the first half loses its clamps and only the second gains packing, so that the right pairs
// lie far from the diagonal.
void expect_aligned(int layers) {
  const Op product = xnn_op(Xnn::FullyConnected, {});
  const Op clamp = xnn_op(Xnn::Clamp, {});
  const Op sum = xnn_op(Xnn::Add, {});
  std::vector<const Op*> nodes;
  std::vector<Step::Inner> events;
  std::vector<int> owners;
  const auto run = [&](std::string_view name) {
    events.push_back({std::string(name) + " (NC, F32) #1"});
    owners.push_back(static_cast<int>(nodes.size()));
  };
  for (int layer = 0; layer < layers; ++layer) {
    const bool is_late = layer >= layers / 2;
    if (is_late) run("Pack LH");
    for (const Op* node : {&product, &clamp, &sum}) {
      if (node != &clamp || is_late) run(find_node_type(node->type)->trace_name);
      nodes.push_back(node);
    }
  }
  EXPECT_TRUE(align_operators(nodes, events) == owners);
}

TEST(Alignment, FollowsDroppedAndAddedOperators) { expect_aligned(10); }

// A full table would take 160 GB.
TEST(Alignment, HoldsAtTwoHundredThousandNodes) { expect_aligned(67'000); }

TEST(Alignment, GivesNoOwnerWithoutNodes) {
  EXPECT_EQ(align_operators({}, {{"Add (ND) #1"}}), std::vector{-1});
}

}  // namespace
}  // namespace modelwhy::executorch
