#include "profile/ratio.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace modelwhy {
namespace {

// A coarse clock may give a very short call no time at all.
double time_over(double a, double b) {
  constexpr double kShortestMs = 1e-6;
  return std::max(a, kShortestMs) / std::max(b, kShortestMs);
}

// Student's t at 0.9975, not 0.995: a timing stops when its interval looks good, which about
// doubles the errors. Past the table, its last entry errs on the wide side.
double t_quantile(size_t degrees) {
  constexpr double kQuantiles[] = {127.3, 14.09, 7.453, 5.598, 4.773, 4.317, 4.029, 3.833,
                                   3.690, 3.581, 3.497, 3.428, 3.372, 3.326, 3.286};
  return kQuantiles[std::clamp<size_t>(degrees, 1, std::size(kQuantiles)) - 1];
}

std::vector<double> log_ratios(const std::vector<double>& times, const std::vector<double>& first) {
  std::vector<double> logs(times.size());
  std::ranges::transform(times, first, logs.begin(),
                         [](double a, double b) { return std::log(time_over(a, b)); });
  return logs;
}

// The trimmed mean with Tukey and McLaughlin's interval, which is Student's if nothing is trimmed.
Ratio trimmed_ratio(std::vector<double> logs) {
  constexpr size_t kLeastToTrim = 8;  // fewer would leave too few degrees of freedom
  const auto cut = static_cast<ptrdiff_t>(logs.size() < kLeastToTrim ? 0 : logs.size() / 5);
  std::ranges::sort(logs);
  const auto begin = logs.begin() + cut;
  const auto end = logs.end() - cut;
  const auto kept = static_cast<double>(end - begin);
  const double mean = std::accumulate(begin, end, 0.0) / kept;
  std::fill(logs.begin(), begin, *begin);
  std::fill(end, logs.end(), *(end - 1));
  const double centre =
      std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  double squares = 0;
  for (const double value : logs) squares += std::pow(value - centre, 2);
  const double margin = t_quantile(end - begin - 1) * std::sqrt(squares / (kept - 1) / kept);
  return {std::exp(mean), std::exp(mean - margin), std::exp(mean + margin)};
}

// The first program's time at the machine's usual speed, which every program's samples show.
double usual_first_ms(const Samples& samples, const std::vector<double>& ratios) {
  std::vector<double> levels(samples[0].size(), 1);
  const double weight = 1 / static_cast<double>(samples.size());
  for (size_t program = 0; program < samples.size(); ++program) {
    for (size_t i = 0; i < levels.size(); ++i)
      levels[i] *= std::pow(time_over(samples[program][i], ratios[program]), weight);
  }
  return spread_of(levels).median;
}

}  // namespace

bool Ratio::is_significant() const {
  return (low > 1 && value > kLeastDifference) || (high < 1 && value < 1 / kLeastDifference);
}

std::vector<double> times_in_turns(const Samples& turns) {
  std::vector<double> times;
  for (const std::vector<double>& own : turns)
    times.push_back(std::exp(spread_of(log_ratios(own, turns[0])).median));
  const double first_ms = usual_first_ms(turns, times);
  for (double& time : times) time *= first_ms;
  return times;
}

std::vector<PairedTime> times_in_rounds(const Samples& rounds) {
  std::vector<PairedTime> times;
  std::vector<double> ratios;
  for (const std::vector<double>& own : rounds) {
    times.push_back({.ratio = trimmed_ratio(log_ratios(own, rounds[0]))});
    ratios.push_back(times.back().ratio.value);
  }
  const double first_ms = usual_first_ms(rounds, ratios);
  for (PairedTime& time : times) time.ms = first_ms * time.ratio.value;
  return times;
}

Ratio ratio_of_spreads(const Spread& before, const Spread& after) {
  return {time_over(after.median, before.median), time_over(after.low, before.high),
          time_over(after.high, before.low)};
}

TimeChange measured_change(const Ratio& ratio, const std::array<double, 2>& call_ms) {
  return {ratio.value, Basis::Measured, ratio.is_significant(), ratio, call_ms};
}

TimeChange total_change(const std::vector<CalledChange>& parts) {
  std::array<double, 2> ms{};
  std::array<double, 2> ends_ms{};
  Basis basis = Basis::Measured;
  bool is_judged = true;
  for (const auto& [change, calls] : parts) {
    if (!change.call_ms) return {};
    const double before_ms = static_cast<double>(calls) * change.call_ms->at(0);
    ms[0] += before_ms;
    ms[1] += static_cast<double>(calls) * change.call_ms->at(1);
    ends_ms[0] += before_ms * change.interval.value_or(Ratio()).low;
    ends_ms[1] += before_ms * change.interval.value_or(Ratio()).high;
    basis = std::max(basis, change.basis);
    is_judged = is_judged && change.significant.has_value();
  }
  if (ms[0] <= 0) return {};
  const bool has_intervals = std::ranges::all_of(
      parts, [](const CalledChange& part) { return part.change.interval.has_value(); });
  if (!has_intervals) return {.ratio = ms[1] / ms[0], .basis = basis, .call_ms = ms};
  TimeChange total = measured_change({ms[1] / ms[0], ends_ms[0] / ms[0], ends_ms[1] / ms[0]}, ms);
  if (!is_judged) total.significant.reset();
  return total;
}

}  // namespace modelwhy
