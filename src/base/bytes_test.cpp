#include "base/bytes.h"

#include <gtest/gtest.h>

#include <numeric>

namespace modelwhy {
namespace {

constexpr int64_t kCount = 100'000;

// The numbers from `start` on. `computed` counts them as they are made.
Bytes counting(int32_t start, int64_t& computed) {
  const auto make = [start, &computed](std::span<const Bytes>, int64_t first, int64_t count) {
    std::vector<int32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), start + first);
    computed += count;
    return Bytes::of(std::move(numbers));
  };
  return Bytes::lazy(kCount * sizeof(int32_t), {std::to_string(start), {}, sizeof(int32_t), make});
}

TEST(LazyBytes, ComputeOnlyWhatIsRead) {
  int64_t computed = 0;
  const Bytes numbers = counting(0, computed);
  EXPECT_EQ(numbers.read<int32_t>(70'000 * sizeof(int32_t), ""), 70'000);
  EXPECT_EQ(numbers.read<uint16_t>(70'000 * sizeof(int32_t) + 2, ""), 70'000 >> 16);
  EXPECT_EQ(computed, 2);
  EXPECT_EQ(numbers.data(), Bytes(numbers).data());
  EXPECT_EQ(computed, 2 + kCount);
}

TEST(LazyBytes, AreComparedWithoutBeingMade) {
  int64_t computed = 0;
  EXPECT_TRUE(counting(0, computed).equals(counting(0, computed)));
  EXPECT_FALSE(counting(0, computed).equals(counting(1, computed)));
  EXPECT_LT(computed, kCount);
  EXPECT_TRUE(counting(0, computed).equals(counting(0, computed).made()));
}

}  // namespace
}  // namespace modelwhy
