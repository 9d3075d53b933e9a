// Folding a dequantization leaves an fp32 weight, marked `expanded`. This finds its int8 steps and
// the scale of each row again, so that the file does not grow.

#include "passes/quantize/narrow_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "base/sha256.h"
#include "ir/ops/views.h"
#include "passes/pass.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

// A weight was rounded when it was scaled, perhaps twice, and so was the scale found from it.
constexpr double kScaleRounding = 2.0 * std::numeric_limits<float>::epsilon();

bool fits_steps(std::span<const float> row, double scale) {
  return std::ranges::all_of(row, [&](double weight) {
    const double step = std::rint(weight / scale);
    return step >= INT8_MIN && step <= INT8_MAX &&
           std::abs(step * scale - weight) <= kScaleRounding * std::abs(weight);
  });
}

// The values say how a row was quantized, however the model spelled the way back: its smallest
// weight is a whole number of steps.
std::optional<float> scale_of_steps(std::span<const float> row) {
  double least = INFINITY;
  double most = 0;
  for (const double weight : row) {
    if (!std::isfinite(weight)) return {};
    if (weight != 0) least = std::min(least, std::abs(weight));
    most = std::max(most, std::abs(weight));
  }
  if (most == 0) return 1;
  for (int steps = 1; std::rint(most / least * steps) <= -INT8_MIN; ++steps) {
    const auto scale = static_cast<float>(most / std::rint(most / least * steps));
    if (std::isnormal(scale) && fits_steps(row, scale)) return scale;
  }
  return {};
}

}  // namespace

std::optional<Value> narrowed(const Value& matrix) {
  if (matrix.dtype != DType::F32 || matrix.rank() != 2 || matrix.elements() == 0) return {};
  std::vector<float> row(matrix.shape[1]);
  std::vector<float> scales;
  std::vector<int8_t> steps;
  steps.reserve(matrix.elements());
  const Bytes weights = matrix.data.made();
  for (int64_t channel = 0; channel < matrix.shape[0]; ++channel) {
    const size_t size = row.size() * sizeof(float);
    std::memcpy(row.data(), weights.slice(channel * size, size, "a weight").data(), size);
    const std::optional<float> scale = scale_of_steps(row);
    if (!scale) return {};
    scales.push_back(*scale);
    for (const float weight : row)
      steps.push_back(static_cast<int8_t>(std::lrint(weight / *scale)));
  }
  Quantization quantization{.scheme = Quantization::Scheme::PerChannel,
                            .scales = Bytes::of(std::move(scales)),
                            .scale_count = matrix.shape[0]};
  quantization.scales_key = "scale_" + sha256_hex(quantization.scales);
  return Value{.dtype = DType::I8,
               .shape = matrix.shape,
               .quantization = quantization,
               .data = Bytes::of(std::move(steps))};
}

namespace {

size_t narrow_weights(Graph& graph, const Options& options, Ledger& ledger) {
  if (std::ranges::none_of(graph.values, [](const Value& value) { return value.marks.expanded; }))
    return 0;
  std::map<std::pair<ValueId, int64_t>, ValueId> done;  // by weight and flags
  return Rewriter(graph, options, ledger).sweep([&](Rewriter& r, const Op& op) {
    auto layer = Layer::of(r, &op);
    if (!layer || op.kind != Kind::Linear || !r[layer->weight].marks.expanded ||
        r[layer->input].dtype != DType::F32)
      return;
    const std::pair use(layer->weight, executorch::flags_of(op));
    if (done.contains(use)) {
      layer->weight = done.at(use);
    } else if (const std::optional<Value> narrow = narrowed(r[layer->matrix(r)])) {
      layer->weight = r.add_constant(*narrow);
    } else {
      return;
    }
    if (layer->bias == kNoValue) {
      r.replace(layer->emit(r));
    } else {  // XNNPACK would scale the bias too
      const Value& result = r[op.result()];
      const ValueId product =
          r.emit(executorch::xnn_op(Xnn::FullyConnected, {layer->input, layer->weight}), result);
      Op sum = executorch::xnn_op(Xnn::Add, {product, layer->bias});
      set_clamp(sum, clamp_of(op));
      r.replace(r.emit(sum, result));
    }
    done[use] = layer->weight;
  });
}

}  // namespace

const Pass kNarrowWeights = {.info = {.name = "narrow-weights",
                                      .description = "widened weights stored as int8 again",
                                      .phase = Phase::Quantize,
                                      .exactness = Exactness::Rounding},
                             .body = narrow_weights,
                             .is_required = true};

}  // namespace modelwhy::passes
