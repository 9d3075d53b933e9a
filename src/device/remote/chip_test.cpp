#include "device/remote/chip.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "device/remote/heat.h"

namespace modelwhy {
namespace {

// Each core as the part number of one of Arm's, and its top clock in MHz.
Chip arm_chip(const std::vector<std::pair<std::string, int>>& cores) {
  std::vector<std::string> facts = {"uname:Linux aarch64"};
  for (size_t i = 0; i < cores.size(); ++i) {
    facts.insert(facts.end(),
                 {fmt::format("processor\t: {}", i), "CPU implementer\t: 0x41",
                  "CPU part\t: " + cores[i].first,
                  fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/cpuinfo_max_freq:{}000", i,
                              cores[i].second)});
  }
  return Chip::of(facts);
}

TEST(Chip, PartsCoresOfOneKindByTheirClocks) {
  const Chip chip = arm_chip(
      {{"0xd05", 1800}, {"0xd05", 1800}, {"0xd0d", 2420}, {"0xd0d", 2400}, {"0xd0d", 2840}});
  ASSERT_EQ(chip.clusters.size(), 3U);
  EXPECT_EQ(chip.clusters[0].cpus, std::vector{4});
  EXPECT_EQ(chip.clusters[1].core, "Cortex-A77");
  EXPECT_EQ(chip.clusters[2].count, 2U);
  EXPECT_EQ(chip.big_cpus(), (std::vector{4, 2, 3}));
}

TEST(Chip, TakesAllCoresForBigIfTheyAreAlike) {
  const Chip chip = arm_chip({{"0xfff", 2400}, {"0xfff", 2400}});
  EXPECT_EQ(chip.big_cpus(), (std::vector{0, 1}));
  EXPECT_EQ(chip.name(), "part 0xfff of 0x41");
}

TEST(Chip, ReadsAMac) {
  const Chip chip = Chip::of({"uname:Darwin arm64", "board:", "/usr/bin/sw_vers", "macos:15.3",
                              "machdep.cpu.brand_string: Apple M4", "hw.model: Mac16,10",
                              "hw.perflevel0.physicalcpu: 4", "hw.perflevel0.name: Performance",
                              "hw.perflevel1.physicalcpu: 6", "hw.perflevel1.name: Efficiency"});
  EXPECT_TRUE(chip.is_mac());
  EXPECT_EQ(chip.name() + ", " + chip.system, "Mac16,10 (Apple M4), macOS 15.3");
  EXPECT_EQ(chip.cores(), 10U);
  EXPECT_EQ(chip.clusters.at(0).core, "performance");
}

HeatWatch::Readings clocks(int limit_mhz, int now_mhz) {
  return {{"policy4/cpuinfo_max_freq", "3000000"},
          {"policy4/scaling_max_freq", std::to_string(1000 * limit_mhz)},
          {"policy4/scaling_cur_freq", std::to_string(1000 * now_mhz)}};
}

TEST(HeatWatch, TakesALoweredLimitForThrottlingAndNotALowOne) {
  HeatWatch watch({});
  watch.take(clocks(2800, 300));
  watch.take(clocks(2800, 2800), 950, 100);
  EXPECT_FALSE(watch.is_throttled());
  watch.take(clocks(2400, 2400), 50, 50);
  EXPECT_TRUE(watch.is_throttled());
  EXPECT_TRUE(watch.conditions().doubts.empty());
  watch.take(clocks(2400, 2400), 1000, 100);
  EXPECT_DOUBLE_EQ(watch.conditions().throttled_share, 0.525);
  EXPECT_EQ(watch.conditions().doubts.size(), 1U);
}

TEST(HeatWatch, DoubtsAClockThatFallsUnderLoadOnly) {
  HeatWatch watch({});
  for (int i = 0; i < 10; ++i)
    watch.take(clocks(3000, i % 2 == 0 ? 3000 : 300), 10, i % 2 == 0 ? 10 : 1);
  EXPECT_TRUE(watch.conditions().doubts.empty());
  for (int i = 0; i < 5; ++i) watch.take(clocks(3000, 1500), 100, 100);
  EXPECT_EQ(watch.conditions().doubts,
            std::vector<std::string>{"its clock moved between 1.5 and 3.0 GHz"});
}

TEST(HeatWatch, TrustsWorkThatMovesBetweenClusters) {
  HeatWatch watch({});
  for (int i = 0; i < 10; ++i) {
    HeatWatch::Readings readings = clocks(3000, i % 2 == 0 ? 3000 : 300);
    readings["policy2/cpuinfo_max_freq"] = "2000000";
    readings["policy2/scaling_cur_freq"] = i % 2 == 0 ? "300000" : "2000000";
    watch.take(readings, 100, 100);
  }
  EXPECT_TRUE(watch.conditions().doubts.empty());
}

TEST(HeatWatch, ReadsThePressureOfAMac) {
  HeatWatch watch({});
  watch.take({{"thermal-pressure", "1"}});
  EXPECT_FALSE(watch.is_throttled());
  watch.take({{"thermal-pressure", "2"}});
  EXPECT_TRUE(watch.is_throttled());
}

}  // namespace
}  // namespace modelwhy
