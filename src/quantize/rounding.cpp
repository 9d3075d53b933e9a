// With rows of the input, weights are rounded a column at a time, and the columns still to come
// make up for the error so far, so that the layer's output moves least. This is GPTQ (Frantar and
// others, 2022) in the form of Chee and others (2023), which needs one Cholesky factor and no
// inverse.

#include "quantize/rounding.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

#include "base/interrupt.h"
#include "base/sha256.h"

namespace modelwhy::quantize {
namespace {

using Columns = Eigen::MatrixXf;

constexpr int64_t kRowsInAChunk = 512;
constexpr float kLeastScale = 1e-30F;

struct Grid {
  float lowest = 0;
  float highest = 0;
  int64_t block = 0;  // weights with one scale
  bool has_bf16_scales = false;
};

struct Feedback {
  std::vector<int> order;  // of the columns, by rising energy; the last is rounded first
  Columns weights;         // lower triangular, in that order
  Vector energies;         // in the layer's own order
};

std::optional<Feedback> feedback_of(Matrix rows, const Vector& means, bool is_looked_up) {
  if (rows.rows() == 0) return {};
  if (means.size() > 0) rows.array().rowwise() -= means;
  Feedback feedback{std::vector<int>(rows.cols()), {}, rows.colwise().squaredNorm()};
  std::iota(feedback.order.begin(), feedback.order.end(), 0);
  std::ranges::stable_sort(feedback.order, {},
                           [&](int column) { return feedback.energies[column]; });
  const float median = feedback.energies[feedback.order[feedback.order.size() / 2]];
  const float usual = median > 0 ? median : feedback.energies.mean();
  if (!std::isnormal(usual)) return {};
  // Few rows show correlations that are not there. A table's rows are also results themselves.
  const float doubt =
      std::max(0.01F, 0.1F * static_cast<float>(rows.cols()) / static_cast<float>(rows.rows())) +
      (is_looked_up ? 0.5F : 0);
  feedback.energies += doubt * usual;
  Columns& products = feedback.weights = Columns::Zero(rows.cols(), rows.cols());
  products.selfadjointView<Eigen::Lower>().rankUpdate(
      Matrix(rows(Eigen::indexing::all, feedback.order)).transpose());
  constexpr float kAgainstRounding = 1.001F;
  products.diagonal() = products.diagonal().array() * kAgainstRounding + doubt * usual;
  if (Eigen::LLT<Eigen::Ref<Columns>>(products).info() != Eigen::Success) return {};
  products.array().rowwise() /= Vector(products.diagonal().transpose());
  return feedback;
}

// Four bits are so few that it pays to clip the largest weights.
Matrix scales_of(const Matrix& weights, const Grid& grid, const Vector& energies) {
  const int trials = grid.highest < INT8_MAX ? 10 : 1;
  Matrix scales(weights.rows(), weights.cols() / grid.block);
  for (int64_t group = 0; group < scales.cols(); ++group) {
    const Eigen::ArrayXXf block = weights.middleCols(group * grid.block, grid.block);
    const Eigen::ArrayXf whole = (block.rowwise().maxCoeff() / grid.highest)
                                     .max(block.rowwise().minCoeff() / grid.lowest)
                                     .max(kLeastScale);
    Eigen::ArrayXf best = whole;
    Eigen::ArrayXf least = Eigen::ArrayXf::Constant(whole.size(), INFINITY);
    for (int trial = 0; trial < trials && trials > 1; ++trial) {
      Eigen::ArrayXf scale = whole * (1.02F - 0.035F * static_cast<float>(trial));
      if (grid.has_bf16_scales) scale = scale.cast<Eigen::bfloat16>().cast<float>();
      Eigen::ArrayXf error = Eigen::ArrayXf::Zero(whole.size());
      const Eigen::ArrayXf inverse = scale.inverse();
      for (int64_t i = 0; i < grid.block; ++i) {
        const auto steps = (block.col(i) * inverse).max(grid.lowest).min(grid.highest).rint();
        error += energies[group * grid.block + i] * (steps * scale - block.col(i)).square();
      }
      best = trial == 0 ? scale : Eigen::ArrayXf((error < least).select(scale, best));
      least = least.min(error);
    }
    scales.col(group) = best;
  }
  return scales;
}

Matrix steps_of(const Matrix& weights, const Columns& scales, const Grid& grid,
                const std::optional<Feedback>& feedback) {
  constexpr int64_t kColumnsAtOnce = 64;
  const auto nearest = [&](const auto& numbers, int64_t column) {
    return (numbers.array() / scales.col(column / grid.block).array())
        .max(grid.lowest)
        .min(grid.highest)
        .rint();
  };
  const int64_t width = weights.cols();
  const Columns originals = weights;
  Columns steps(weights.rows(), width);
  if (!feedback) {
    for (int64_t column = 0; column < width; ++column)
      steps.col(column) = nearest(originals.col(column), column);
    return steps;
  }
  Columns errors(weights.rows(), width);  // in the feedback's order
  for (int64_t end = width; end > 0; end -= kColumnsAtOnce) {
    const int64_t start = std::max<int64_t>(end - kColumnsAtOnce, 0);
    const Columns owed = errors.rightCols(width - end) *
                         feedback->weights.block(end, start, width - end, end - start);
    for (int64_t at = end; at-- > start;) {
      const int64_t column = feedback->order[at];
      const Eigen::VectorXf wanted = originals.col(column) + owed.col(at - start) +
                                     errors.middleCols(at + 1, end - at - 1) *
                                         feedback->weights.col(at).segment(at + 1, end - at - 1);
      steps.col(column) = nearest(wanted, column);
      errors.col(at) =
          originals.col(column) - steps.col(column).cwiseProduct(scales.col(column / grid.block));
    }
  }
  return steps;
}

// Four bits are stored plus 8, the first of two in the low half of a byte.
void append_packed(const Matrix& steps, bool is_int4, std::vector<uint8_t>& bytes) {
  const auto step = [&](int64_t i) { return static_cast<int>(steps.data()[i]); };
  for (int64_t i = 0; i < steps.size(); i += is_int4 ? 2 : 1)
    bytes.push_back(static_cast<uint8_t>(is_int4 ? step(i) + 8 + 16 * (step(i + 1) + 8) : step(i)));
}

Quantization quantization_of(const Vector& scales, const Grid& grid) {
  Quantization steps{.scheme = Quantization::Scheme::PerChannel, .scale_count = scales.size()};
  if (grid.has_bf16_scales) {
    const Eigen::Array<Eigen::bfloat16, 1, Eigen::Dynamic> narrow = scales.cast<Eigen::bfloat16>();
    steps.scheme = Quantization::Scheme::PerBlock;
    steps.block_size = static_cast<int32_t>(grid.block);
    steps.scales = Bytes::copy(narrow.data(), narrow.size() * sizeof(Eigen::bfloat16));
  } else {
    steps.scales = Bytes::copy(scales.data(), scales.size() * sizeof(float));
  }
  steps.scales_key = "scale_" + key_of(steps.scales);
  return steps;
}

}  // namespace

std::string key_of(const Bytes& data) {
  constexpr size_t kDigits = 24;
  return sha256_hex(data).substr(0, kDigits);
}

Vector ScaledWeight::along_row(const Vector& by_channel, int64_t row) const {
  const int64_t channels = layer.weight.shape.back();
  const int64_t group = row / (layer.rows() / layer.uses[0].groups());
  return by_channel.segment(group * channels, channels).replicate(1, layer.width() / channels);
}

Matrix ScaledWeight::rows(int64_t first, int64_t count) const {
  Matrix weights = rows_of(layer.weight, layer.width(), first, count);
  for (int64_t i = 0; i < count; ++i) {
    if (of_input.size() > 0) weights.row(i).array() /= along_row(of_input, first + i);
    if (of_result.size() > 0) weights.row(i) *= of_result[first + i];
  }
  return weights;
}

Value ScaledWeight::stored(DType dtype) const {
  return constant_of(rows(0, layer.rows()), layer.weight.shape, dtype);
}

Rounded round_weight(const ScaledWeight& weight, Precision precision, int64_t group_size,
                     Evidence evidence, DType scale_type) {
  const Layer& layer = weight.layer;
  const bool is_int4 = precision == Precision::Int4;
  const bool has_groups = is_int4 && group_size > 0;
  const Grid grid{is_int4 ? -8.0F : -127.0F, is_int4 ? 7.0F : 127.0F,
                  has_groups ? group_size : layer.width(), has_groups};
  const std::optional<Feedback> feedback = feedback_of(
      std::move(evidence.rows), evidence.means, std::ranges::any_of(layer.uses, &Use::is_lookup));
  const int64_t groups = layer.width() / grid.block;
  Rounded rounded{{.dtype = is_int4 ? DType::I4 : DType::I8,
                   .shape = layer.weight.shape,
                   .storage = Storage::Constant},
                  Vector::Zero(layer.rows()),
                  Vector(layer.rows() * groups)};
  std::vector<uint8_t> bytes;
  bytes.reserve(rounded.weight.bytes());
  for (int64_t first = 0; first < layer.rows(); first += kRowsInAChunk) {
    stop_if_interrupted();
    const int64_t count = std::min(kRowsInAChunk, layer.rows() - first);
    const Matrix weights = weight.rows(first, count);
    Matrix scales =
        scales_of(weights, grid, feedback ? feedback->energies : Vector::Ones(layer.width()));
    if (evidence.least_scales.size() > 0)
      scales = scales.cwiseMax(evidence.least_scales.segment(first, count).matrix().transpose());
    constexpr float kLeastHalf = 0x1p-24F;
    if (scale_type == DType::F16)
      scales = scales.cwiseMax(kLeastHalf).cast<Eigen::half>().cast<float>();
    const Matrix steps = steps_of(weights, scales, grid, feedback);
    append_packed(steps, is_int4, bytes);
    rounded.scales.segment(first * groups, count * groups) =
        Eigen::Map<const Vector>(scales.data(), scales.size());
    for (int64_t i = 0; i < count && evidence.means.size() > 0; ++i) {
      Vector errors = steps.row(i);
      for (int64_t group = 0; group < groups; ++group)
        errors.segment(group * grid.block, grid.block) *= scales(i, group);
      rounded.shifts[first + i] =
          ((errors - weights.row(i).array()) * weight.along_row(evidence.means, first + i)).sum();
    }
  }
  rounded.weight.data = Bytes::of(std::move(bytes));
  rounded.weight.key = key_of(rounded.weight.data);
  rounded.weight.quantization = quantization_of(rounded.scales, grid);
  return rounded;
}

}  // namespace modelwhy::quantize
