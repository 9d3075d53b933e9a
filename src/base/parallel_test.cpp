#include "base/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "base/error.h"

namespace modelwhy {
namespace {

TEST(InParallel, DoesEachJobOnceAndLargeOnesAlone) {
  const std::vector<uint64_t> bytes = {1, 1, 100, 1, 6, 6, 1, 100};
  std::vector<int> calls(bytes.size());
  std::atomic<uint64_t> held = 0;
  in_parallel("", bytes, 10, [&](size_t job) {
    held += bytes[job];
    for (int turn = 0; turn < 1000; ++turn) std::this_thread::yield();
    EXPECT_LE(held.load(), std::max<uint64_t>(bytes[job], 10));
    ++calls[job];
    held -= bytes[job];
  });
  EXPECT_EQ(calls, std::vector(bytes.size(), 1));
}

TEST(InParallel, StartsNothingAfterAFailureAndPassesItOn) {
  size_t started = 0;
  const auto work = [&](size_t job) {
    ++started;
    if (job == 2) fail("the third");
  };
  EXPECT_THROW(in_parallel("", std::vector<uint64_t>(50, 1), 1, work), Error);
  EXPECT_EQ(started, 3);
}

}  // namespace
}  // namespace modelwhy
