#include "report/describe/ratios.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace modelwhy {
namespace {

TEST(RatioWords, TimesGetMoreDigitsOnlyIfTheyNeedThem) {
  using Texts = std::array<std::string, 2>;
  EXPECT_EQ(times_that_agree({93.4, 119}, format_factor), (Texts{"93.4 ms", "119 ms"}));
  EXPECT_EQ(times_that_agree({93.36, 119.4}, format_factor), (Texts{"93.36 ms", "119.4 ms"}));
  EXPECT_EQ(times_that_agree({0.0021, 21000}, format_factor), (Texts{"0.00210 ms", "21.0 s"}));
}

TEST(RatioWords, AnIntervalIsNeverShownNarrowerThanItIs) {
  EXPECT_EQ(format_interval({26.04, 26.01, 26.07}), "26.0 to 26.1");
  EXPECT_EQ(format_interval({1.2, 1.1, 1.3}), "1.10 to 1.30");
}

TEST(RatioWords, AReaderWhoDividesGetsTheRatio) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> exponent(-1, 3.9);
  for (int trial = 0; trial < 1000; ++trial) {
    const std::array ms = {std::pow(10, exponent(random)), std::pow(10, exponent(random))};
    const auto [first, second] = times_that_agree(ms, format_factor);
    EXPECT_EQ(format_factor(std::stod(second) / std::stod(first)), format_factor(ms[1] / ms[0]));
  }
}

}  // namespace
}  // namespace modelwhy
