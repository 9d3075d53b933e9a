// Folding a dequantization leaves an fp32 weight, marked `expanded`. This finds its int8 steps and
// the scale of each row again, so that the file does not grow.

#include "passes/quantize/narrow_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "ir/ops/views.h"
#include "passes/pass.h"
#include "passes/quantize/int8.h"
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
  return in_int8_steps(matrix, scale_of_steps);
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
