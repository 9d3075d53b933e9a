#include "profile/ratio.h"

#include <gtest/gtest.h>

#include <random>

namespace modelwhy {
namespace {

int significant_in_1000(double truth, double noise) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> round(std::log(truth), noise);
  int count = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> ratios(6);
    for (double& ratio : ratios) ratio = round(random);
    count += ratio_of_rounds(ratios).is_significant() ? 1 : 0;
  }
  return count;
}

TEST(Ratio, NoiseIsSeldomSignificant) {
  for (const double noise : {0.005, 0.05, 0.5}) EXPECT_LE(significant_in_1000(1, noise), 20);
}

TEST(Ratio, AFifthMoreIsCaught) {
  EXPECT_GE(significant_in_1000(1.2, 0.05), 990);
  EXPECT_GE(significant_in_1000(1 / 1.2, 0.05), 990);
}

TEST(Ratio, SpreadsThatOverlapAreNoise) {
  EXPECT_FALSE(ratio_of_spreads({10, 9, 12}, {12, 11, 13}).is_significant());
  EXPECT_TRUE(ratio_of_spreads({10, 9, 10.5}, {12, 11, 13}).is_significant());
}

}  // namespace
}  // namespace modelwhy
