#include "profile/ratio.h"

#include <algorithm>
#include <cmath>

namespace modelwhy {
namespace {

// Student's t at 0.995. Past the table, its last entry errs on the wide side.
double t_quantile(size_t degrees) {
  constexpr double kQuantiles[] = {63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355,
                                   3.250, 3.169, 3.106, 3.055, 3.012, 2.977, 2.947};
  return kQuantiles[std::clamp<size_t>(degrees, 1, std::size(kQuantiles)) - 1];
}

}  // namespace

bool Ratio::is_significant() const {
  return (low > 1 && value > kLeastDifference) || (high < 1 && value < 1 / kLeastDifference);
}

Ratio ratio_of_rounds(const std::vector<double>& ratios) {
  const auto count = static_cast<double>(ratios.size());
  double mean = 0;
  for (const double ratio : ratios) mean += std::log(ratio) / count;
  double squares = 0;
  for (const double ratio : ratios) squares += std::pow(std::log(ratio) - mean, 2);
  const double margin = t_quantile(ratios.size() - 1) * std::sqrt(squares / (count - 1) / count);
  return {std::exp(mean), std::exp(mean - margin), std::exp(mean + margin)};
}

Ratio ratio_of_spreads(const Spread& before, const Spread& after) {
  constexpr double kShortestMs = 1e-6;
  const auto over = [&](double a, double b) { return a / std::max(b, kShortestMs); };
  return {over(after.median, before.median), over(after.low, before.high),
          over(after.high, before.low)};
}

}  // namespace modelwhy
