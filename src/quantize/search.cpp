// The noises of layers add up, roughly. So the layers are put in one order, by the noise that a
// finer precision removes for its cost, and the samples say how far along that order to go.

#include "quantize/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/progress.h"

namespace modelwhy::quantize {
namespace {

// A bargain takes a tenth off the noise for at most a hundredth more time or bytes.
constexpr double kBargain = 20;
constexpr double kNegligibleNoise = 1e-4;
constexpr size_t kMostProbedAgain = 12;
constexpr int kMostTrials = 8;
constexpr double kNegligibleCost = 0.01;

struct Step {
  Switch raise;
  double noise = 0;  // predicted, after it
  double cost = 0;   // of all steps so far
};

class MethodSearch {
 public:
  MethodSearch(const Judge& judge, const std::vector<Prices>& options, const Settle& settled)
      : judge_(judge), options_(options), settled_(settled) {}

  void run(Decision& decision, bool seeks_bargains) {
    Assignment& assignment = decision.assignment;
    if (!judge_.studies_all && excess_at(assignment) <= 1) return;
    if (harms_.empty()) measure_harms(decision);
    steps_ = order_of_steps(assignment);
    size_t taken = 0;
    while (seeks_bargains && judge_.studies_all && is_bargain(taken + 1)) ++taken;
    assignment = after(assignment, fewest_steps(assignment, taken));
  }

 private:
  double excess_at(const Assignment& assignment) {
    const auto [entry, is_new] = excesses_.try_emplace(settled_(assignment));
    if (is_new) entry->second = judge_.excess(entry->first);
    return entry->second;
  }

  // Only the most harmful are measured at their next precision too. The others get the usual ratio.
  void measure_harms(Decision& decision) {
    const Assignment start = settled_(decision.assignment);
    std::vector<Switch> first;
    for (const size_t i : judge_.layers) {
      if (start[i] != Precision::Float) first.push_back({i, start[i]});
    }
    const std::vector<double> harms = judge_.harms(first);
    std::vector<Switch> second;
    for (size_t i = 0; i < first.size(); ++i) {
      const auto [layer, precision] = first[i];
      for (const auto& [other, price] : options_[layer])
        harms_[layer][other] = other <= precision ? harms[i] : 0;
      decision.harms[layer] = std::max(decision.harms[layer].value_or(0), harms[i]);
      const auto next = options_[layer].upper_bound(precision);
      if (next != options_[layer].end() && is_integer(next->first))
        second.push_back({layer, next->first});
    }
    const auto worst_of = [&](const Switch& one) { return harms_[one.layer].begin()->second; };
    std::ranges::stable_sort(second, std::greater(), worst_of);
    const auto probed = static_cast<ptrdiff_t>(std::min(second.size(), kMostProbedAgain));
    const std::vector<double> finer = judge_.harms({second.begin(), second.begin() + probed});
    std::vector<double> ratios;
    for (size_t i = 0; i < finer.size(); ++i)
      ratios.push_back(finer[i] < worst_of(second[i]) ? finer[i] / worst_of(second[i]) : 1);
    std::vector<double> sorted = ratios;
    std::ranges::sort(sorted);
    for (size_t i = 0; i < second.size(); ++i) {
      harms_[second[i].layer][second[i].precision] =
          worst_of(second[i]) * (i < ratios.size() ? ratios[i] : sorted[sorted.size() / 2]);
    }
  }

  // The first is no step, and the last leaves each layer at its finest.
  std::vector<Step> order_of_steps(Assignment assignment) const {
    const auto noise = [&] {
      double sum = 0;
      for (const auto& [layer, harms] : harms_) sum += harms.at(assignment[layer]);
      return sum;
    };
    std::vector<Step> steps = {{.noise = noise()}};
    while (true) {
      std::optional<Step> best;
      double most = -1;
      for (const auto& [layer, harms] : harms_) {
        const Precision now = assignment[layer];
        for (auto next = harms.upper_bound(now); next != harms.end(); ++next) {
          constexpr double kLeastCost = 1e-6;
          const double cost = std::max(
              options_[layer].at(next->first).cost - options_[layer].at(now).cost, kLeastCost);
          const double worth = std::max(harms.at(now) - next->second, 0.0) / cost;
          if (worth > most)
            std::tie(most, best) = std::tuple(worth, Step{{layer, next->first}, 0, cost});
        }
      }
      if (!best) return steps;
      assignment[best->raise.layer] = best->raise.precision;
      steps.push_back({best->raise, noise(), steps.back().cost + best->cost});
    }
  }

  bool is_bargain(size_t step) const {
    if (step >= steps_.size() || steps_[step - 1].noise < kNegligibleNoise) return false;
    return 1 - steps_[step].noise / steps_[step - 1].noise >
           kBargain * (steps_[step].cost - steps_[step - 1].cost);
  }

  Assignment after(Assignment assignment, size_t steps) const {
    for (size_t i = 1; i <= steps; ++i)
      assignment[steps_[i].raise.layer] = steps_[i].raise.precision;
    return assignment;
  }

  // The last step is taken to pass, as nothing is left to raise.
  size_t fewest_steps(const Assignment& start, size_t failing) {
    double excess = excess_at(after(start, failing));
    if (excess <= 1) return failing;
    const size_t last = steps_.size() - 1;
    size_t passing = last;
    for (int trial = 1; trial < kMostTrials && failing + 1 < passing; ++trial) {
      if (passing < last && steps_[passing].cost - steps_[failing + 1].cost < kNegligibleCost)
        break;
      const double noise = steps_[failing].noise;
      const double wanted = passing == last ? noise / excess / std::pow(1.2, trial)
                                            : std::sqrt(noise * steps_[passing].noise);
      size_t guess = failing + 1;
      while (guess + 1 < passing && steps_[guess].noise > wanted) ++guess;
      if (noise == 0) guess = (failing + passing) / 2;
      const double found = excess_at(after(start, guess));
      (found <= 1 ? passing : failing) = guess;
      if (found > 1) excess = found;
    }
    return passing;
  }

  const Judge& judge_;
  const std::vector<Prices>& options_;
  const Settle& settled_;
  std::map<size_t, std::map<Precision, double>> harms_;  // by layer
  std::vector<Step> steps_;
  std::map<Assignment, double> excesses_;
};

}  // namespace

Decision search_precisions(const std::vector<Judge>& judges, const std::vector<Prices>& options,
                           const Settle& settled, bool seeks_bargains) {
  const Progress progress("Choosing each layer's precision");
  Decision decision{.harms = std::vector<std::optional<double>>(options.size())};
  for (const Prices& prices : options) decision.assignment.push_back(prices.begin()->first);
  std::vector<MethodSearch> searches;
  searches.reserve(judges.size());
  std::vector<int> users(options.size());
  for (const Judge& judge : judges) {
    searches.emplace_back(judge, options, settled);
    for (const size_t layer : judge.layers) ++users[layer];
  }
  for (MethodSearch& search : searches) search.run(decision, seeks_bargains);
  // A layer that methods share may since have been raised, which nearly always helps.
  const bool shares = std::ranges::any_of(users, [](int count) { return count > 1; });
  for (Assignment earlier; shares && earlier != decision.assignment;) {
    earlier = decision.assignment;
    for (MethodSearch& search : searches) search.run(decision, false);
  }
  decision.assignment = settled(decision.assignment);
  return decision;
}

}  // namespace modelwhy::quantize
