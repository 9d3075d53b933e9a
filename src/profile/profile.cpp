#include "profile/profile.h"

#include <algorithm>
#include <numeric>

namespace modelwhy {

Spread spread_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const auto quantile = [&](double share) {
    const double place = share * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<size_t>(place);
    const double above = samples[std::min(below + 1, samples.size() - 1)];
    return samples[below] + (above - samples[below]) * (place - static_cast<double>(below));
  };
  return {quantile(0.5), quantile(0.1), quantile(0.9)};
}

double OpTimes::total_ms() const { return std::accumulate(op_ms.begin(), op_ms.end(), rest_ms); }

void OpTimes::scale_to(double ms) {
  if (is_stalled(stall_ms, total_ms())) {
    const double change_ms = std::max(ms - total_ms(), -stall_ms);
    stall_ms += change_ms;
    rest_ms += change_ms;
  }
  const double total = total_ms();
  if (total <= 0) {
    rest_ms = ms;
    return;
  }
  for (std::vector<double>* parts : {&op_ms, &op_low_ms, &delegate_overhead_ms}) {
    for (double& part : *parts) part *= ms / total;
  }
  rest_ms *= ms / total;
  stall_ms *= ms / total;
}

}  // namespace modelwhy
