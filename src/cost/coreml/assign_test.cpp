#include "cost/coreml/assign.h"

#include <gtest/gtest.h>

#include <random>

namespace modelwhy::coreml {
namespace {

constexpr Charges kCharges = {0.125, 0.125, 0.125};
constexpr auto kNo = std::nullopt;

Choices op(std::optional<double> ane, double cpu) { return {{ane, kNo, cpu}}; }

double cost_of(const std::vector<Choices>& ops, const std::vector<Device>& devices) {
  double total = charges_ms(devices, kCharges);
  for (size_t i = 0; i < ops.size(); ++i) total += ops[i][devices[i]].value_or(1e9);
  return total;
}

TEST(CheapestAssignment, AWholeGraphMustSaveAQuarterOfAMillisecond) {
  EXPECT_EQ(cheapest_assignment({op(0.01, 0.25)}, kCharges), std::vector{Device::Cpu});
  EXPECT_EQ(cheapest_assignment({op(0.01, 0.27)}, kCharges), std::vector{Device::Ane});
}

TEST(CheapestAssignment, ALaterPartMustSaveThreeEighths) {
  EXPECT_EQ(cheapest_assignment({op(kNo, 0), op(0, 0.37)}, kCharges).back(), Device::Cpu);
  EXPECT_EQ(cheapest_assignment({op(kNo, 0), op(0, 0.38)}, kCharges).back(), Device::Ane);
}

TEST(CheapestAssignment, AnIndifferentOpStaysWithTheOneBefore) {
  EXPECT_EQ(cheapest_assignment({op(0, 1), op(0.1, 0.1), op(kNo, 0)}, kCharges),
            (std::vector{Device::Ane, Device::Ane, Device::Cpu}));
}

TEST(CheapestAssignment, NoOtherAssignmentIsCheaper) {
  constexpr int kOps = 6;
  constexpr int kAssignments = 3 * 3 * 3 * 3 * 3 * 3;
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  std::uniform_real_distribution<double> ms(0, 0.6);
  for (int round = 0; round < 50; ++round) {
    std::vector<Choices> ops(kOps);
    for (Choices& choices : ops) {
      for (const Device device : kDevices) {
        if (device == Device::Cpu || random() % 4 != 0) choices[device] = ms(random);
      }
    }
    const double found = cost_of(ops, cheapest_assignment(ops, kCharges));
    for (int code = 0; code < kAssignments; ++code) {
      std::vector<Device> devices;
      for (int rest = code; devices.size() < kOps; rest /= 3) devices.push_back(kDevices[rest % 3]);
      ASSERT_LE(found, cost_of(ops, devices) + 1e-8);
    }
  }
}

}  // namespace
}  // namespace modelwhy::coreml
