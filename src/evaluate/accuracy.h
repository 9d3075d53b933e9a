#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "evaluate/meaning.h"

// What people judge a quantized model by: how its outputs agree with a reference over many samples.
namespace modelwhy {

enum class Measure : uint8_t { Snr, Error, Top1, Rank, Kl, Cosine, Metric };

struct MeasureDoc {
  Measure measure;
  std::string_view key;    // for --tolerance, and after min_ or max_ in a budget
  std::string_view field;  // in JSON
  std::string_view title;
  bool is_minimum = false;
};

constexpr MeasureDoc kMeasures[] = {{Measure::Snr, "snr", "snr_db", "signal to noise", true},
                                    {Measure::Error, "error", "max_error", "largest error"},
                                    {Measure::Top1, "top1", "top1", "top-1 agreement", true},
                                    {Measure::Rank, "rank", "rank", "rank agreement", true},
                                    {Measure::Kl, "kl", "kl", "KL divergence"},
                                    {Measure::Cosine, "cosine", "cosine", "cosine", true},
                                    {Measure::Metric, "metric", "metric", "your metric"}};

inline const MeasureDoc& doc_of(Measure measure) { return kMeasures[static_cast<int>(measure)]; }

using Measures = std::map<Measure, double>;

// Of "30", "30dB", "0.99" or "99%". Nothing if the measure cannot have that value.
std::optional<double> bound_from(Measure measure, std::string_view text);
bool is_within(Measure measure, double value, double bound);
// "31.2 dB", "98.4%", "0.0031"
std::string format_measure(Measure measure, double value);
// The signal to noise, in dB, for noise that is this share of the signal's energy.
double decibels_of(double noise);

struct Accuracy {
  std::string method;
  std::string output;  // empty for the user's metric, which is of all outputs
  size_t samples = 0;
  int64_t not_finite = 0;  // NaNs and infinities that only one side has
  Measures values;         // those that apply
};

using Calls = std::vector<std::vector<Value>>;  // the inputs or the outputs of each
// An error of one call's outputs. Less is better.
using UserMetric =
    std::function<double(const std::string& method, const std::vector<Value>& expected,
                         const std::vector<Value>& actual)>;

// One for each output that holds numbers, then one for the metric. Outputs go by their order.
std::vector<Accuracy> accuracy_of(const std::string& method, const std::vector<Meaning>& meanings,
                                  const Calls& expected, const Calls& actual,
                                  const UserMetric& metric = {});

// The energy of the differences as a share of the signal's, averaged over the outputs. Scores are
// first centred, since a softmax ignores their mean.
double noise_between(const std::vector<Meaning>& meanings, const Calls& expected,
                     const Calls& actual);

// If one of `limits` applies to no output, the user knows better: all are then taken for scores.
// Fails if it still applies to none. Both lists are by method.
void assume_scores_for(const Measures& limits, std::span<const Calls> expected,
                       std::span<std::vector<Meaning>> meanings);

}  // namespace modelwhy
