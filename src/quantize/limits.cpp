#include "quantize/limits.h"

#include <algorithm>
#include <cmath>

namespace modelwhy::quantize {
namespace {

constexpr double kUnknownExcess = 100;

// What grows about as the energy of the noise does.
double as_noise(Measure measure, double value) {
  if (measure == Measure::Snr) return std::pow(10, -value / 10);
  const double distance = doc_of(measure).is_minimum ? 1 - value : value;
  return measure == Measure::Error || measure == Measure::Top1 ? distance * distance : distance;
}

double excess_over(const Measures& limits, const Measures& values) {
  double excess = 0;
  for (const auto& [measure, bound] : limits) {
    if (!values.contains(measure) || is_within(measure, values.at(measure), bound)) continue;
    const double ratio = as_noise(measure, values.at(measure)) / as_noise(measure, bound);
    excess = std::max(excess, std::isfinite(ratio) && ratio > 1 ? ratio : kUnknownExcess);
  }
  return excess;
}

}  // namespace

// Each is a little under what real models reach when all of their layers have that precision, so
// that only a model which it damages has some raised. docs/benchmarks.md has those.
Measures default_limits(const Allowed& allowed) {
  constexpr double kLeastAgreement = 0.75;
  const double decibels = allowed.int4 ? 10 : allowed.int8 ? 15 : 35;
  return {{Measure::Snr, decibels}, {Measure::Top1, kLeastAgreement}};
}

double excess_of(const std::vector<Accuracy>& outputs, const Measures& given,
                 const Measures& defaults) {
  double excess = 0;
  for (const Accuracy& output : outputs) {
    const bool is_limited =
        given.contains(Measure::Metric) || std::ranges::any_of(given, [&](const auto& limit) {
          return output.values.contains(limit.first);
        });
    Measures limits = is_limited ? given : defaults;
    // Scores that nearly tie change places at any precision, so this default is for integers.
    if (!is_limited && output.values.contains(Measure::Snr)) limits.erase(Measure::Top1);
    excess = std::max(excess,
                      output.not_finite > 0 ? kUnknownExcess : excess_over(limits, output.values));
  }
  return excess;
}

}  // namespace modelwhy::quantize
