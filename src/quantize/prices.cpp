#include "quantize/prices.h"

#include <algorithm>
#include <numeric>

#include "cost/executorch_time.h"
#include "passes/simplify/constant_choice.h"

namespace modelwhy::quantize {
namespace {

int64_t stored_bytes(const Layer& layer, Precision precision) {
  constexpr int64_t kBitsForInt4 = 9;  // twice those of a weight with its share of a scale
  const int64_t count = layer.weight.elements();
  if (precision == Precision::Int4) return count * kBitsForInt4 / 16;
  if (is_integer(precision)) return count + byte_count(DType::F32, {layer.rows()});
  return precision == Precision::Float ? layer.weight.bytes() : byte_count(DType::F16, {count});
}

// By op of the exact method.
std::vector<double> times_at(const Quantizer& quantizer, size_t method,
                             const Assignment& assignment, const Target& target) {
  const Graph graph = quantizer.build(method, assignment);
  const OpTimes times = predicted_times(graph, target);
  std::vector<double> ms(quantizer.method(method).ops.size());
  for (size_t id = 0; id < graph.ops.size(); ++id) ms[graph.ops[id].origin] += times.op_ms[id];
  return ms;
}

// A layer that leaves a static region needs a conversion on either side, and its activation runs in
// float.
double ms_to_leave_region(const Graph& graph, const Use& use, const Target& target) {
  constexpr double kBytesMoved = 5 + 4;
  const int64_t elements = graph[use.op.operand()].elements() + graph[use.op.result()].elements();
  return kBytesMoved * static_cast<double>(elements) / target.cache_gb_per_s / 1e6;
}

}  // namespace

std::vector<Prices> prices_of(const Quantizer& quantizer, size_t methods, const Target& target) {
  const std::vector<Layer>& layers = quantizer.layers();
  std::vector<Prices> prices(layers.size());
  std::vector<double> coarsest_ms;
  double coarsest_bytes = 0;
  for (const Precision precision : {Precision::Int4, Precision::StaticInt8, Precision::Int8,
                                    Precision::Fp16, Precision::Fp16Weights, Precision::Float}) {
    if (std::ranges::none_of(layers, [&](const Layer& layer) { return layer.may_be(precision); }))
      continue;
    // The weights are left in fp32 for this, since the time is the same.
    const Precision timed = precision == Precision::Fp16Weights ? Precision::Float : precision;
    Assignment assignment;
    for (const Layer& layer : layers)
      assignment.push_back(*std::ranges::lower_bound(layer.ladder, timed));
    std::vector<std::vector<double>> times;
    for (size_t method = 0; method < methods; ++method) {
      const std::vector<double>& ms =
          times.emplace_back(times_at(quantizer, method, assignment, target));
      if (coarsest_ms.size() == method) coarsest_ms.push_back(std::reduce(ms.begin(), ms.end()));
    }
    if (coarsest_bytes == 0) {
      for (const Layer& layer : layers)
        coarsest_bytes += static_cast<double>(stored_bytes(layer, layer.ladder[0]));
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      if (!layer.may_be(precision)) continue;
      Price& price = prices[i][precision] = {.bytes = stored_bytes(layer, precision)};
      price.cost = static_cast<double>(price.bytes) / coarsest_bytes;
      for (const Use& use : layer.uses) {
        double ms = times[use.method][use.id];
        if (precision > Precision::StaticInt8 && layer.may_be(Precision::StaticInt8))
          ms += ms_to_leave_region(quantizer.method(use.method), use, target);
        price.ms += ms;
        price.cost += ms / coarsest_ms[use.method];
      }
    }
  }
  return prices;
}

}  // namespace modelwhy::quantize
