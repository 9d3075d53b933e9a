#include "quantize/histogram.h"

#include <algorithm>
#include <bit>

namespace modelwhy::quantize {
namespace {

constexpr uint32_t kDroppedBits = 18;  // which leaves a float's sign, exponent and 5 more
constexpr double kInt8Steps = 255;
// Clipping hits the same few features in every sample, all in one direction, while rounding
// averages out in the next layer's sums.
constexpr double kWeightOfClipping = 4;

struct Bin {
  double x = 0;
  double count = 0;
  double y = 0;      // after the function
  double slope = 0;  // of the function
};

double error_within(const Bounds& range, const std::vector<Bin>& bins,
                    const std::function<double(double)>& function) {
  const double rounding = std::pow((range.high - range.low) / kInt8Steps, 2) / 12;
  const Bounds ends{function(range.low), function(range.high)};
  double error = 0;
  for (const auto& [x, count, y, slope] : bins) {
    const double end = x < range.low ? ends.low : x > range.high ? ends.high : y;
    error += count * (kWeightOfClipping * (y - end) * (y - end) + slope * slope * rounding);
  }
  return error;
}

}  // namespace

void Histogram::add(const Matrix& numbers) {
  if (numbers.size() == 0) return;
  counts_.resize(size_t{1} << (32 - kDroppedBits));
  lowest_ = std::min(lowest_, numbers.minCoeff());
  highest_ = std::max(highest_, numbers.maxCoeff());
  for (const float number : std::span(numbers.data(), numbers.size())) {
    if (number != 0) ++counts_[std::bit_cast<uint32_t>(number) >> kDroppedBits];
  }
}

std::optional<Bounds> Histogram::best_range(const std::function<double(double)>& function) const {
  constexpr double kNarrowest = 1e-20;
  constexpr double kEachTrial = 0.97;
  constexpr int kTrials = 120;  // down to a fortieth
  std::vector<Bin> bins;
  for (uint32_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0) continue;
    const auto middle = std::bit_cast<float>((2 * bin + 1) << (kDroppedBits - 1));
    if (!std::isfinite(middle)) return {};
    const double x = std::clamp(middle, lowest_, highest_);
    const double h = (highest_ - lowest_) / kInt8Steps / 2;
    bins.push_back({x, static_cast<double>(counts_[bin]), function(x),
                    (function(x + h) - function(x - h)) / (2 * h)});
  }
  if (!(highest_ - lowest_ > kNarrowest)) return {};
  const Bounds whole{lowest_, highest_};
  Bounds best = whole;
  double least = error_within(best, bins, function);
  for (const auto end : {&Bounds::low, &Bounds::high, &Bounds::low}) {
    Bounds trial = best;
    for (int i = 0; i < kTrials && whole.*end != 0; ++i) {
      trial.*end = whole.*end * std::pow(kEachTrial, i);
      if (const double error = error_within(trial, bins, function); error < least)
        std::tie(least, best) = std::tuple(error, trial);
    }
  }
  return best;
}

}  // namespace modelwhy::quantize
