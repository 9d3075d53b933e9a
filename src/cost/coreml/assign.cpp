#include "cost/coreml/assign.h"

#include <cmath>

namespace modelwhy::coreml {
namespace {

constexpr double kTieMs = 1e-9;
constexpr std::array<Device, 3> kByPreference = {Device::Cpu, Device::Ane, Device::Gpu};

// No charge for the GPU was recorded, so it is given the Neural Engine's.
double entry_ms(std::optional<Device> from, Device to, const Charges& charges) {
  if (from == to) return 0;
  return (from ? charges.change : 0) + (to == Device::Cpu ? 0 : charges.launch);
}

double exit_ms(Device last, const Charges& charges) {
  return last == Device::Cpu ? 0 : charges.finish;
}

}  // namespace

std::vector<Device> cheapest_assignment(const std::vector<Choices>& ops, const Charges& charges) {
  // rest[i][d]: the least cost of op i and all after it, if op i runs on d.
  std::vector<PerDevice<double>> rest(ops.size());
  const auto best_step = [&](size_t i, std::optional<Device> from) {
    const auto cost = [&](Device to) { return entry_ms(from, to, charges) + rest[i][to]; };
    Device best = from.value_or(Device::Cpu);
    for (const Device to : kByPreference) {
      if (cost(to) < cost(best) - kTieMs) best = to;
    }
    return std::pair(best, cost(best));
  };
  for (size_t i = ops.size(); i-- > 0;) {
    for (const Device device : kDevices) {
      const double after =
          i + 1 == ops.size() ? exit_ms(device, charges) : best_step(i + 1, device).second;
      rest[i][device] = ops[i][device].value_or(INFINITY) + after;
    }
  }
  std::vector<Device> devices;
  std::optional<Device> last;
  for (size_t i = 0; i < ops.size(); ++i) last = devices.emplace_back(best_step(i, last).first);
  return devices;
}

double charges_ms(const std::vector<Device>& devices, const Charges& charges) {
  double total = devices.empty() ? 0 : exit_ms(devices.back(), charges);
  std::optional<Device> last;
  for (const Device device : devices) {
    total += entry_ms(last, device, charges);
    last = device;
  }
  return total;
}

}  // namespace modelwhy::coreml
