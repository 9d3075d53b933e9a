#include "base/culprits.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace modelwhy {
namespace {

struct Search {
  Suspects found;
  int trials = 0;
};

Search search_for(const Suspects& planted, size_t count, const Suspects& likely = {}) {
  Suspects all(count);
  std::iota(all.begin(), all.end(), 0);
  Search search;
  search.found = find_culprits(all, likely, [&](const Suspects& some) {
    ++search.trials;
    return std::ranges::includes(some, planted);
  });
  return search;
}

TEST(Culprits, OneOrTwoAmongAThousandTakeFewTrials) {
  std::mt19937 random(0);  // NOLINT(cert-msc*,bugprone-random-generator-seed)
  for (int turn = 0; turn < 2000; ++turn) {
    const std::set<size_t> places = {random() % 1000, turn % 4 == 0 ? 999 : random() % 1000};
    const Suspects planted(places.begin(),
                           turn % 3 == 0 ? std::next(places.begin()) : places.end());
    const Search search = search_for(planted, 1000, {17, 500});
    ASSERT_EQ(search.found, planted);
    ASSERT_LE(search.trials, 23);
  }
}

TEST(Culprits, RightSuspectsShortenTheSearch) {
  EXPECT_LE(search_for({500}, 1000, {17, 500}).trials, 3);
}

TEST(Culprits, ThreeAreFoundToo) {
  EXPECT_EQ(search_for({3, 410, 870}, 1000).found, (Suspects{3, 410, 870}));
}

TEST(Culprits, OneOfOneTakesNoTrial) { EXPECT_EQ(search_for({0}, 1).trials, 0); }

}  // namespace
}  // namespace modelwhy
