// Dynamic int8: weights get one symmetric scale for each output channel, and XNNPACK finds a scale
// for each row of the input on each call. This is what ExecuTorch's own quantizer would export.

#include "passes/quantize/int8.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/nodes.h"
#include "passes/pass.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

// Quantizing the input costs a pass over it, which a small or narrow weight does not repay.
constexpr int64_t kLeastWeights = 1 << 16;
constexpr int64_t kLeastSide = 64;
constexpr float kLargestStep = 127;

std::optional<float> scale_of_range(std::span<const float> row) {
  float largest = 0;
  for (const float weight : row) {
    if (!std::isfinite(weight)) return {};
    largest = std::max(largest, std::abs(weight));
  }
  return std::isnormal(largest / kLargestStep) ? largest / kLargestStep : 1;
}

}  // namespace

std::optional<Value> in_int8_steps(const Value& matrix, ScaleFinder scale_of) {
  const int64_t channels = matrix.shape[0];
  std::vector<float> row(matrix.shape[1]);
  std::vector<float> scales;
  std::vector<int8_t> steps;
  steps.reserve(matrix.elements());
  const Bytes weights = matrix.data.made();
  for (int64_t channel = 0; channel < channels; ++channel) {
    const size_t size = row.size() * sizeof(float);
    std::memcpy(row.data(), weights.slice(channel * size, size, "a weight").data(), size);
    const std::optional<float> scale = scale_of(row);
    if (!scale) return {};
    scales.push_back(*scale);
    for (const float weight : row)
      steps.push_back(static_cast<int8_t>(std::lrint(weight / scales.back())));
  }
  Quantization quantization{.scheme = Quantization::Scheme::PerChannel,
                            .scales = Bytes::of(std::move(scales)),
                            .scale_count = channels};
  quantization.scales_key = "scale_" + sha256_hex(quantization.scales);
  return Value{.dtype = DType::I8,
               .shape = matrix.shape,
               .quantization = quantization,
               .data = Bytes::of(std::move(steps))};
}

namespace {

void quantize_matmul(Rewriter& r, const Op& op) {
  auto layer = Layer::of(r, &op);
  if (!layer || op.kind != Kind::Linear || r[layer->input].dtype != DType::F32 ||
      r[layer->weight].dtype != DType::F32)
    return;
  if (r[layer->weight].elements() < kLeastWeights ||
      std::ranges::min(r[layer->weight].shape) < kLeastSide)
    return;
  require(r.flow().is_stable(layer->input) && r[layer->input].rank() >= 2,
          "its input is a vector, or is written in place");
  const std::optional<Value> steps = in_int8_steps(r[layer->matrix(r)], scale_of_range);
  if (!steps) return;
  layer->weight = r.add_constant(*steps);
  Value rows = r[layer->input];
  rows.dtype = DType::I8;
  rows.quantization = {.scheme = Quantization::Scheme::Dynamic, .axis = 1};
  layer->input = r.emit(executorch::xnn_op(Xnn::Convert, {layer->input}), rows);
  r.replace(layer->emit(r));
}

}  // namespace

const Pass kInt8 = {.info = {.name = "int8",
                             .description = "matmuls quantized to int8",
                             .phase = Phase::Quantize,
                             .exactness = Exactness::Lossy},
                    .body = quantize_matmul,
                    .asked_by = &Options::allow_int8};

}  // namespace modelwhy::passes
