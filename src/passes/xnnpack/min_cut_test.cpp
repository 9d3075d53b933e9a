#include "passes/xnnpack/min_cut.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <random>

namespace modelwhy::passes {
namespace {

struct Group {
  std::vector<int> members;
  int64_t weight = 0;
};

// Bit i of `moved` is item i's side.
int64_t cut_weight(const std::vector<Group>& groups, unsigned moved) {
  const auto is_moved = [&](int item) { return (moved >> item & 1) != 0; };
  int64_t total = 0;
  for (const Group& group : groups) {
    if (std::ranges::any_of(group.members, is_moved) &&
        !std::ranges::all_of(group.members, is_moved))
      total += group.weight;
  }
  return total;
}

TEST(MinCut, AgreesWithTryingEveryAnswer) {
  constexpr int kItems = 6;
  constexpr int kEnd = MinCut::kFirstItem + kItems;
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    MinCut cut(kItems);
    std::vector<Group> groups(8);
    for (Group& group : groups) {
      group.members.resize(2 + random() % 2);
      for (int& member : group.members) member = static_cast<int>(random() % kEnd);
      group.weight = 1 + static_cast<int64_t>(random() % 9);
      cut.add_group(group.members, group.weight);
    }
    const auto score = [&](unsigned moved) {
      return std::pair(cut_weight(groups, moved), std::popcount(moved));
    };
    unsigned best = 1U << MinCut::kMove;
    for (unsigned choice = 0; choice < 1U << kItems; ++choice)
      best = std::ranges::min(best, choice << MinCut::kFirstItem | 1U << MinCut::kMove, {}, score);

    const std::vector<bool> sides = cut.solve();
    unsigned found = 1U << MinCut::kMove;
    for (int item = MinCut::kFirstItem; item < kEnd; ++item) found |= sides[item] ? 1U << item : 0;
    EXPECT_EQ(score(found), score(best)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace modelwhy::passes
