// One step for a whole tensor wastes most bits of its small channels. Raising those moves the
// trouble into the weights, which have a step for each row, so the best factors lie between. They
// are chosen among powers of the channels' sizes, by a model in which rounding adds uniform noise.

#include "quantize/factors.h"

#include <algorithm>

namespace modelwhy::quantize {
namespace {

// A channel that the samples hardly stirred may be stirred later, so none counts as smaller than
// this share of the median.
Vector floored(const Vector& sizes) {
  constexpr float kLeastShare = 0.25;
  std::vector<float> sorted(sizes.begin(), sizes.end());
  std::erase(sorted, 0.0F);
  if (sorted.empty()) return Vector::Ones(sizes.size());
  std::ranges::sort(sorted);
  return sizes.max(kLeastShare * sorted[sorted.size() / 2]);
}

class NoiseModel {
 public:
  NoiseModel(const Reader& reader, int64_t group_size)
      : input_(*reader.input),
        precision_(reader.layer->ladder[0]),
        group_channels_(reader.layer->weight.shape.back()),
        squares_(input_.mean_squares()) {
    constexpr int64_t kMostRows = 128;
    const Layer& layer = *reader.layer;
    const int64_t groups = layer.uses[0].groups();
    const int64_t stride = groups > 1 ? 1 : (layer.rows() + kMostRows - 1) / kMostRows;
    for (int64_t row = 0; row < layer.rows(); row += stride) {
      rows_.push_back({rows_of(layer.weight, layer.width(), row, 1).array().abs(),
                       row / (layer.rows() / groups) * group_channels_});
    }
    block_ = precision_ == Precision::Int4 && group_size > 0 ? group_size : layer.width();
    if (precision_ != Precision::StaticInt8 && layer.width() == group_channels_) {
      const Matrix all = input_.rows();
      samples_ =
          all(Eigen::seq(0, all.rows() - 1, all.rows() / kMostRows + 1), Eigen::indexing::all);
    }
  }

  Vector largest_weights() const {
    Vector largest = Vector::Zero(squares_.size());
    for (const auto& [weights, first] : rows_) {
      auto own = largest.segment(first, group_channels_);
      for (int64_t tap = 0; tap < weights.size(); tap += group_channels_)
        own = own.max(weights.segment(tap, group_channels_));
    }
    return largest;
  }

  // Summed over the rows that stand for the layer, and twelve times too large.
  double noise(const Vector& factors) const {
    const double levels = precision_ == Precision::Int4 ? 7.5 : 127;
    const double input_step = mean_square_step(factors);
    const Vector energies = squares_ * factors.square();
    const Vector activities = input_.activities();  // a zero is not rounded
    double sum = 0;
    for (const auto& [weights, first] : rows_) {
      const int64_t taps = weights.size() / group_channels_;
      const Vector scaled = weights / factors.segment(first, group_channels_).replicate(1, taps);
      const Vector own = energies.segment(first, group_channels_).replicate(1, taps);
      sum +=
          input_step *
          (scaled.square() * activities.segment(first, group_channels_).replicate(1, taps)).sum();
      for (int64_t at = 0; at < scaled.size(); at += block_) {
        sum += std::pow(scaled.segment(at, block_).maxCoeff() / levels, 2) *
               own.segment(at, block_).sum();
      }
    }
    return sum;
  }

 private:
  struct Row {
    Vector weights;
    int64_t first_channel = 0;
  };

  double mean_square_step(const Vector& factors) const {
    constexpr double kSteps = 255;
    const auto squared = [](const Vector& highs, const Vector& lows) {
      return std::pow((std::max(highs.maxCoeff(), 0.0F) - std::min(lows.minCoeff(), 0.0F)) / kSteps,
                      2);
    };
    if (samples_.rows() == 0) return squared(input_.highs() * factors, input_.lows() * factors);
    double sum = 0;
    for (int64_t i = 0; i < samples_.rows(); ++i) {
      const Vector row = samples_.row(i).array() * factors;
      sum += squared(row, row);
    }
    return sum / static_cast<double>(samples_.rows());
  }

  const Channels& input_;
  Precision precision_;
  int64_t group_channels_;
  Vector squares_;
  int64_t block_ = 0;  // weights with one step
  std::vector<Row> rows_;
  Matrix samples_;  // of the input, if each of its rows gets a step of its own
};

}  // namespace

Factors best_factors(const std::vector<Reader>& readers, Vector most, int64_t group_size) {
  Factors best{Vector::Ones(most.size())};
  std::vector<NoiseModel> models;
  std::vector<double> plain;
  Vector peaks = Vector::Zero(most.size());
  Vector spreads = peaks;
  Vector weights = peaks;
  for (const Reader& reader : readers) {
    const NoiseModel& model = models.emplace_back(reader, group_size);
    if (!std::isnormal(plain.emplace_back(model.noise(best.by_channel)))) return best;
    const auto relative = [](const Vector& sizes) -> Vector {
      return sizes / std::max(sizes.maxCoeff(), std::numeric_limits<float>::min());
    };
    constexpr float kLeastActivity = 0.1F;  // below which the samples do not show a channel's peak
    if (reader.layer->ladder[0] == Precision::StaticInt8)
      most = (reader.input->activities() < kLeastActivity).select(1, most);
    peaks = peaks.max(relative(reader.input->magnitudes()));
    spreads = spreads.max(relative(reader.input->mean_squares().sqrt()));
    if (reader.layer->weight.shape.back() > 1)
      weights = weights.max(relative(model.largest_weights()));
  }
  const bool is_static = std::ranges::any_of(readers, [](const Reader& reader) {
    return reader.layer->ladder[0] == Precision::StaticInt8;
  });
  if (is_static) most = most.min((floored(peaks) * kRoomBeyondSamples).inverse().max(1));
  for (const Vector& sizes : {floored(peaks), floored(spreads)}) {
    for (const auto& [of_input, of_weights] : {std::pair(0.25F, 0.0F),
                                               {0.5F, 0.0F},
                                               {0.75F, 0.0F},
                                               {0.25F, 0.25F},
                                               {0.5F, 0.25F},
                                               {0.75F, 0.25F},
                                               {0.25F, 0.5F},
                                               {0.5F, 0.5F}}) {
      Vector factors = sizes.pow(-of_input) * floored(weights).pow(of_weights);
      factors = (factors / factors.minCoeff()).min(most).eval();
      double noise = 0;
      for (size_t i = 0; i < models.size(); ++i)
        noise += models[i].noise(factors) / plain[i] / static_cast<double>(models.size());
      if (noise < best.noise) best = {factors, noise};
    }
  }

  return best;
}

}  // namespace modelwhy::quantize
