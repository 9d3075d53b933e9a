#include "profile/ratio.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "profile/ratio_rounds.h"

namespace modelwhy {
namespace {

// Two programs on a made-up machine.
struct Bench {
  double truth = 1;
  double noise = 0.02;  // of each program's time in a round
  double drift = 0;     // by which each round is slower than the last
  double stalls = 0;    // the share of the second's rounds that take five times as long
  double round_seconds = 0.3;
};

struct Timed {
  Ratio ratio;
  size_t rounds = 0;
};

Timed timed_on(const Bench& bench, Aim aim, std::mt19937& random) {
  std::lognormal_distribution<double> noise(0, bench.noise);
  std::bernoulli_distribution stalls(bench.stalls);
  Samples rounds(2);
  for (Effort spent;;) {
    const double level = 10 * std::pow(1 + bench.drift, spent.rounds++);
    spent.seconds += bench.round_seconds;
    rounds[0].push_back(level * noise(random));
    rounds[1].push_back(level * bench.truth * noise(random) * (stalls(random) ? 5 : 1));
    if (spent.rounds < kFewestRounds) continue;
    const Ratio ratio = times_in_rounds(rounds)[1].ratio;
    if (has_enough_rounds(ratio, spent, aim)) return {ratio, spent.rounds};
  }
}

int in_1000(const Bench& bench, Aim aim, const std::function<bool(const Timed&)>& counts) {
  std::mt19937 random(1);
  int count = 0;
  for (int trial = 0; trial < 1000; ++trial) count += counts(timed_on(bench, aim, random)) ? 1 : 0;
  return count;
}

int covered_in_1000(const Bench& bench, Aim aim) {
  return in_1000(bench, aim, [&](const Timed& timed) {
    return timed.ratio.low <= bench.truth && bench.truth <= timed.ratio.high;
  });
}

bool is_told_apart(const Timed& timed) { return timed.ratio.is_significant(); }

TEST(Ratio, NoiseIsSeldomSignificant) {
  for (const Aim aim : {Aim::Figure, Aim::Verdict}) {
    for (const double noise : {0.005, 0.05, 0.5})
      EXPECT_LE(in_1000({.noise = noise}, aim, is_told_apart), 20);
  }
}

TEST(Ratio, AFifthMoreIsCaught) {
  for (const Aim aim : {Aim::Figure, Aim::Verdict})
    EXPECT_GE(in_1000({.truth = 1.2, .noise = 0.05}, aim, is_told_apart), 990);
  EXPECT_GE(in_1000({.truth = 1 / 1.2, .noise = 0.05}, Aim::Figure, is_told_apart), 990);
}

TEST(Ratio, TheIntervalHoldsTheTruth) {
  for (const Aim aim : {Aim::Figure, Aim::Verdict}) {
    for (const double truth : {0.02, 0.8, 1.0, 1.5}) {
      for (const double noise : {0.005, 0.03, 0.2})
        EXPECT_GE(covered_in_1000({truth, noise}, aim), 965) << truth << " " << noise;
    }
  }
}

TEST(Ratio, DriftMovesNothing) {
  std::mt19937 random(1);
  std::mt19937 same(1);
  const Timed steady = timed_on({.truth = 0.8}, Aim::Figure, random);
  const Timed drifting = timed_on({.truth = 0.8, .drift = 0.3}, Aim::Figure, same);
  EXPECT_NEAR(drifting.ratio.value, steady.ratio.value, 1e-9);
  EXPECT_NEAR(drifting.ratio.high, steady.ratio.high, 1e-9);
}

TEST(Ratio, StalledRoundsAreLeftOut) {
  const Bench bench{.truth = 0.8, .stalls = 0.05};
  EXPECT_GE(in_1000(bench, Aim::Figure,
                    [](const Timed& timed) { return std::abs(timed.ratio.value - 0.8) < 0.03; }),
            970);
}

TEST(Ratio, ATrueGainIsNotRefusedForNoise) {
  const auto looks_slower = [](const Timed& timed) { return timed.ratio.value >= 1; };
  EXPECT_LE(in_1000({.truth = 0.9, .noise = 0.1}, Aim::Verdict, looks_slower), 5);
  EXPECT_LE(in_1000({.truth = 0.9, .stalls = 0.05}, Aim::Verdict, looks_slower), 5);
}

TEST(Ratio, AClearGainStopsEarly) {
  const auto is_short = [](const Timed& timed) { return timed.rounds == 4; };
  EXPECT_GE(in_1000({.truth = 0.5, .round_seconds = 0.7}, Aim::Verdict, is_short), 990);
}

TEST(Ratio, TimesDivideToTheirRatio) {
  // The medians of the first two are 119 and 93, which the turns' own ratios do not bear out.
  const Samples samples = {{100, 119, 140}, {85, 93, 126}, {10, 12, 14}};
  const std::vector<double> turns = times_in_turns(samples);
  EXPECT_NEAR(turns[1] / turns[0], 0.85, 1e-12);
  EXPECT_NEAR(turns[2] / turns[0], 0.1, 1e-12);
  const std::vector<PairedTime> rounds = times_in_rounds(samples);
  EXPECT_NEAR(rounds[1].ratio.value, std::cbrt(0.85 * 93 / 119 * 0.9), 1e-12);
  for (const PairedTime& time : rounds)
    EXPECT_NEAR(time.ms / rounds[0].ms, time.ratio.value, 1e-12);
  EXPECT_NEAR(rounds[0].ms, 119, 5);
}

TEST(Ratio, SpreadsThatOverlapAreNoise) {
  EXPECT_FALSE(ratio_of_spreads({10, 9, 12}, {12, 11, 13}).is_significant());
  EXPECT_TRUE(ratio_of_spreads({10, 9, 10.5}, {12, 11, 13}).is_significant());
}

TEST(Ratio, ATotalWeighsEachMethodByItsCalls) {
  const TimeChange total = total_change({{measured_change({0.5, 0.4, 0.6}, {100, 50}), 1},
                                         {measured_change({1.2, 1.1, 1.3}, {5, 6}), 20}});
  const Ratio interval = total.interval.value_or(Ratio());
  EXPECT_EQ(total.call_ms, (std::array<double, 2>{200, 170}));
  EXPECT_DOUBLE_EQ(interval.value, 0.85);
  EXPECT_DOUBLE_EQ(interval.low, 0.75);
  EXPECT_DOUBLE_EQ(interval.high, 0.95);
  EXPECT_FALSE(total_change({{total, 1}, {{}, 1}}).ratio);
}

}  // namespace
}  // namespace modelwhy
