#include "evaluate/accuracy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/amounts.h"
#include "base/error.h"
#include "base/text.h"
#include "evaluate/difference.h"
#include "evaluate/error.h"
#include "ir/elements.h"

namespace modelwhy {
namespace {

using Numbers = std::vector<double>;
using Row = std::span<const double>;

constexpr double kMostDecibels = 150;  // past what fp32 holds, and so given for equal outputs
constexpr size_t kMostRanked = 100;    // the order of a vocabulary's tail is of no interest
constexpr double kLeastFiller = 1e4;   // such as that of a masked logit

// One output of one call, on both sides.
struct Sides {
  Sides(const Value& first, const Value& second) {
    const Value numbers = comparable_numbers(first);
    expected = elements_of(numbers);
    actual = elements_of(comparable_numbers(second));
    are_amounts = holds_amounts(numbers);
    Ints shape = numbers.shape;
    while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
    width = shape.empty() ? 1 : shape.back();
    if (std::ranges::any_of(expected, [](double x) { return std::abs(x) >= kLeastFiller; }))
      largest = std::max(usual_size(numbers), std::nextafter(kLeastFiller, 0));
    // Another shape is as wrong as can be.
    if (actual.size() != expected.size()) actual.assign(expected.size(), NAN);
  }

  bool counts(size_t i) const {
    return std::abs(expected[i]) <= largest && std::isfinite(actual[i]);
  }
  size_t rows() const { return width == 0 ? 0 : expected.size() / width; }

  Numbers expected;
  Numbers actual;
  size_t width = 1;
  bool are_amounts = true;
  double largest = std::numeric_limits<double>::max();  // that is no filler
};

struct Energy {
  void add(const Sides& sides, bool is_centred) {
    for (size_t row = 0; row < sides.rows(); ++row) {
      double count = 0;
      std::array<double, 2> sums{};
      for (size_t i = row * sides.width; i < (row + 1) * sides.width; ++i) {
        if (!sides.counts(i)) continue;
        const double difference = sides.actual[i] - sides.expected[i];
        signal += sides.are_amounts ? sides.expected[i] * sides.expected[i] : 1;
        noise += sides.are_amounts ? difference * difference : difference != 0 ? 1 : 0;
        sums = {sums[0] + sides.expected[i], sums[1] + difference};
        ++count;
      }
      if (!is_centred || !sides.are_amounts || count < 2) continue;
      signal -= sums[0] * sums[0] / count;
      noise -= sums[1] * sums[1] / count;
    }
  }
  double share() const { return noise <= 0 ? 0 : signal > 0 ? noise / signal : 1; }

  double signal = 0;
  double noise = 0;
};

struct Mean {
  void add(double number) {
    if (std::isnan(number)) return;
    sum += number;
    ++count;
  }

  double sum = 0;
  double count = 0;
};

double cosine_between(Row a, Row b) {
  const auto dot = [](Row x, Row y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const double lengths = std::sqrt(dot(a, a) * dot(b, b));
  return lengths > 0 ? dot(a, b) / lengths : std::ranges::equal(a, b) ? 1 : 0;
}

bool are_probabilities(Row row) {
  constexpr double kRounding = 1e-2;
  return std::ranges::min(row) >= 0 &&
         std::abs(std::reduce(row.begin(), row.end()) - 1) < kRounding;
}

Numbers log_probabilities(Row row, bool are_logits) {
  constexpr double kLeastProbability = 1e-10;
  Numbers logs(row.begin(), row.end());
  for (double& x : logs) x = are_logits ? x : std::log(std::max(x, kLeastProbability));
  const double largest = std::ranges::max(logs);
  double total = 0;
  for (const double x : logs) total += std::exp(x - largest);
  const double shift = largest + std::log(total);
  for (double& x : logs) x -= shift;
  return logs;
}

double divergence_between(Row a, Row b) {
  const bool are_logits = !are_probabilities(a);
  const Numbers p = log_probabilities(a, are_logits);
  const Numbers q = log_probabilities(b, are_logits);
  double sum = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    if (const double share = std::exp(p[i]); share > 0) sum += share * (p[i] - q[i]);
  }
  return std::max(sum, 0.0);
}

// Spearman's correlation, among the `most` places that `a` puts first. Ties go by position.
double rank_agreement(Row a, Row b, size_t most) {
  const auto by_falling = [](Row row) {
    return [row](size_t i, size_t j) { return std::pair(-row[i], i) < std::pair(-row[j], j); };
  };
  std::vector<size_t> first(a.size());
  std::iota(first.begin(), first.end(), 0);
  most = std::min(most, first.size());
  std::ranges::partial_sort(first, first.begin() + static_cast<ptrdiff_t>(most), by_falling(a));
  std::vector<size_t> ranks(most);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::sort(ranks, by_falling(b), [&](size_t rank) { return first[rank]; });
  double squares = 0;
  for (size_t i = 0; i < most; ++i)
    squares += std::pow(static_cast<double>(ranks[i]) - static_cast<double>(i), 2);
  const auto count = static_cast<double>(most);
  return 1 - 6 * squares / (count * (count * count - 1));
}

class AccuracyMeter {
 public:
  explicit AccuracyMeter(Meaning meaning) : meaning_(meaning) {}

  void add(const Value& expected, const Value& actual) {
    const Sides sides(expected, actual);
    ++accuracy_.samples;
    if (!sides.are_amounts) {
      for (size_t i = 0; i < sides.expected.size(); ++i)
        means_[Measure::Top1].add(sides.expected[i] == sides.actual[i] ? 1 : 0);
      return;
    }
    if (!have_like_shapes(expected, actual)) {
      accuracy_.not_finite += std::ssize(sides.expected);
      return;
    }
    const OutputDifference difference = difference_between(expected, actual);
    accuracy_.not_finite += difference.not_finite;
    double& error = accuracy_.values[Measure::Error];
    error = std::max(error, difference.max_error.value_or(0));
    energy_.add(sides, false);
    for (size_t row = 0; meaning_ != Meaning::Signal && row < sides.rows(); ++row) {
      add_row(Row(sides.expected).subspan(row * sides.width, sides.width),
              Row(sides.actual).subspan(row * sides.width, sides.width));
    }
  }

  Accuracy result() && {
    Measures& values = accuracy_.values;
    if (values.contains(Measure::Error)) values[Measure::Snr] = decibels_of(energy_.share());
    for (const auto& [measure, mean] : means_) {
      if (mean.count > 0) values[measure] = mean.sum / mean.count;
    }
    if (lone_scores_[0].size() > 2)
      values[Measure::Rank] = rank_agreement(lone_scores_[0], lone_scores_[1], SIZE_MAX);
    return std::move(accuracy_);
  }

 private:
  void add_row(Row a, Row b) {
    const auto has_nans = [](Row row) {
      return std::ranges::any_of(row, [](double x) { return std::isnan(x); });
    };
    if (has_nans(a) || has_nans(b)) return;
    if (a.size() == 1) {  // as from a reranker, whose order is among the samples
      lone_scores_[0].push_back(a[0]);
      lone_scores_[1].push_back(b[0]);
      return;
    }
    means_[Measure::Cosine].add(cosine_between(a, b));
    if (meaning_ != Meaning::Scores) return;
    const auto best = [](Row row) { return std::ranges::max_element(row) - row.begin(); };
    means_[Measure::Top1].add(best(a) == best(b) ? 1 : 0);
    means_[Measure::Rank].add(rank_agreement(a, b, kMostRanked));
    means_[Measure::Kl].add(divergence_between(a, b));
  }

  Meaning meaning_;
  Accuracy accuracy_;
  Energy energy_;
  std::map<Measure, Mean> means_;
  std::array<Numbers, 2> lone_scores_;
};

bool is_measurable(const Value& output) { return have_like_shapes(output, output); }

bool applies(Measure measure, const Calls& expected, const std::vector<Meaning>& meanings) {
  constexpr ptrdiff_t kEnough = 4;
  const Calls few(expected.begin(), expected.begin() + std::min(kEnough, std::ssize(expected)));
  return std::ranges::any_of(accuracy_of("", meanings, few, few), [&](const Accuracy& output) {
    return output.values.contains(measure);
  });
}

}  // namespace

std::optional<double> bound_from(Measure measure, std::string_view text) {
  std::string word = lower_case(text);
  if (measure == Measure::Snr && word.ends_with("db")) word.resize(word.size() - 2);
  std::optional<double> bound = word.ends_with('%') ? share_from(word) : number_from(word);
  const bool is_share = doc_of(measure).is_minimum && measure != Measure::Snr;
  if (!bound || (is_share && *bound > 1) || (measure == Measure::Snr && word.ends_with('%')))
    return {};
  return bound;
}

bool is_within(Measure measure, double value, double bound) {
  constexpr double kRounding = 1e-12;
  return doc_of(measure).is_minimum ? value >= bound - kRounding : value <= bound + kRounding;
}

std::string format_measure(Measure measure, double value) {
  if (measure == Measure::Snr) return fmt::format("{:.1f} dB", value);
  if (measure == Measure::Top1) return fmt::format("{:.1f}%", 100 * value);
  if (measure == Measure::Rank) return fmt::format("{:.3f}", value);
  return measure == Measure::Cosine ? fmt::format("{:.5f}", value) : fmt::format("{:.3g}", value);
}

double decibels_of(double noise) {
  return noise > 0 ? std::clamp(-10 * std::log10(noise), -kMostDecibels, kMostDecibels)
                   : kMostDecibels;
}

std::vector<Accuracy> accuracy_of(const std::string& method, const std::vector<Meaning>& meanings,
                                  const Calls& expected, const Calls& actual,
                                  const UserMetric& metric) {
  std::vector<Accuracy> all;
  for (size_t output = 0; output < meanings.size() && !expected.empty(); ++output) {
    if (!is_measurable(expected[0].at(output))) continue;
    AccuracyMeter meter(meanings[output]);
    for (size_t call = 0; call < expected.size(); ++call)
      meter.add(expected[call][output], actual.at(call).at(output));
    Accuracy& accuracy = all.emplace_back(std::move(meter).result());
    const std::string& name = actual[0][output].name;
    accuracy.method = method;
    accuracy.output = name.empty() ? std::to_string(output) : name;
  }
  if (!metric || expected.empty()) return all;
  double sum = 0;
  for (size_t call = 0; call < expected.size(); ++call)
    sum += metric(method, expected[call], actual[call]);
  all.push_back({.method = method,
                 .samples = expected.size(),
                 .values = {{Measure::Metric, sum / static_cast<double>(expected.size())}}});
  return all;
}

double noise_between(const std::vector<Meaning>& meanings, const Calls& expected,
                     const Calls& actual) {
  double sum = 0;
  for (size_t output = 0; output < meanings.size(); ++output) {
    Energy energy;
    for (size_t call = 0; call < expected.size(); ++call) {
      if (!is_measurable(expected[call].at(output))) continue;
      const Sides sides(expected[call][output], actual.at(call).at(output));
      for (size_t i = 0; i < sides.actual.size(); ++i) {
        if (std::isfinite(sides.expected[i]) && !std::isfinite(sides.actual[i])) return 1;
      }
      energy.add(sides, meanings[output] == Meaning::Scores);
    }
    sum += energy.share();
  }
  return meanings.empty() ? 0 : sum / static_cast<double>(meanings.size());
}

void assume_scores_for(const Measures& limits, std::span<const Calls> expected,
                       std::span<std::vector<Meaning>> meanings) {
  const auto applies_to_any = [&](Measure measure) {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (applies(measure, expected[i], meanings[i])) return true;
    }
    return false;
  };
  for (const auto& [measure, bound] : limits) {
    if (measure == Measure::Metric || applies_to_any(measure)) continue;
    for (std::vector<Meaning>& of_method : meanings) std::ranges::fill(of_method, Meaning::Scores);
    if (!applies_to_any(measure))
      fail("--tolerance: {} applies to none of its outputs", doc_of(measure).key);
  }
}

}  // namespace modelwhy
