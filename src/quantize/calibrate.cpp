#include "quantize/calibrate.h"

#include <algorithm>
#include <set>

#include "base/parallel.h"
#include "ir/ops/views.h"
#include "rewrite/int8_nodes.h"

namespace modelwhy::quantize {
namespace {

// Of each layer's input. Rounding against them gains little beyond a few for each column.
constexpr int64_t kMostRowsKept = 4096;
constexpr int64_t kLeastRowsKept = 256;
constexpr int64_t kLeastBytesForRows = 128 << 20;

class Calibrator {
 public:
  Calibrator(const std::vector<Graph>& methods, const Allowed& allowed, std::vector<Layer>& layers)
      : methods_(methods), allowed_(allowed), layers_(layers), observations_(methods.size()) {
    result_.methods.resize(methods.size());
  }

  void study(size_t method, const Bench* bench) {
    const Graph& graph = methods_[method];
    Calibration& calibration = result_.methods[method];
    calibration.int8_ops = calibration.fp16_ops = OpSet(graph.ops.size());
    if (bench != nullptr && bench->calibration_count() > 0 && (allowed_.int8 || allowed_.int4)) {
      observe_inputs(method, *bench);
      std::vector<const Layer*> all;
      all.reserve(layers_.size());
      for (const Layer& layer : layers_) all.push_back(&layer);
      calibration.scaling =
          equalize(graph, all, method, observations_[method], allowed_.group_size);
      find_ranges(method, *bench);
    }
    if (allowed_.fp16) find_half_ops(method, bench);
  }

  Calibrated finish() && {
    std::vector<std::pair<size_t, Precision>> jobs;
    std::vector<uint64_t> bytes;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      for (const Precision precision : {Precision::Int4, Precision::Int8}) {
        if (!layer.may_be(precision) &&
            !(precision == Precision::Int8 && layer.may_be(Precision::StaticInt8)))
          continue;
        result_.weights[jobs.emplace_back(i, precision)];
        bytes.push_back(sizeof(float) * layer.width() * (layer.width() + 2 * kMostRowsKept));
      }
    }
    constexpr uint64_t kMostBytes = 1 << 30;
    in_parallel("Rounding weights", bytes, kMostBytes, [&](size_t job) {
      const auto [index, precision] = jobs[job];
      const Layer& layer = layers_[index];
      const ScaledWeight weight =
          scaled_weight(layer, result_.methods[layer.uses[0].method].scaling, precision);
      result_.weights.at(jobs[job]) =
          round_weight(weight, precision, allowed_.group_size, evidence_for(weight, precision));
    });
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (layers_[i].may_be(Precision::StaticInt8) && !can_requantize(i))
        std::erase(layers_[i].ladder, Precision::StaticInt8);
    }
    return std::move(result_);
  }

 private:
  template <typename Visit>
  void for_each_use(size_t method, Visit visit) {
    for (Layer& layer : layers_) {
      for (const Use& use : layer.uses) {
        if (use.method == method) visit(layer, use);
      }
    }
  }

  OpSet nodes_that_may_be(size_t method, Precision precision) {
    OpSet ops(methods_[method].ops.size());
    for_each_use(method, [&](const Layer& layer, const Use& use) {
      ops[use.id] = layer.may_be(precision) && !use.is_lookup();
    });
    return ops;
  }

  // The rows that are kept take about as much memory as the weights.
  void observe_inputs(size_t method, const Bench& bench) {
    const Graph& graph = methods_[method];
    std::vector<const Use*> uses;
    int64_t weight_bytes = 0;
    for_each_use(method, [&](const Layer& layer, const Use& use) {
      if (!is_integer(layer.ladder[0])) return;
      uses.push_back(&use);
      weight_bytes += layer.weight.bytes() / std::ssize(layer.uses);
    });
    std::set<ValueId> taps;
    int64_t row_bytes = 1;
    for (const ValueId value : values_to_equalize(graph, uses)) {
      if (!graph[value].is_constant() && taps.insert(value).second)
        row_bytes += byte_count(DType::F32, {graph[value].shape.back()});
    }
    const int64_t rows = std::clamp(std::max(weight_bytes, kLeastBytesForRows) / row_bytes,
                                    kLeastRowsKept, kMostRowsKept);
    bench.observe(graph, {taps.begin(), taps.end()}, [&](ValueId value, const Value& tensor) {
      observations_[method]
          .try_emplace(value, graph[value].shape.back(), rows)
          .first->second.add(tensor);
    });
  }

  void find_ranges(size_t method, const Bench& bench) {
    const Graph& graph = methods_[method];
    const Dataflow flow(graph);
    Calibration& calibration = result_.methods[method];
    const OpSet seeds = nodes_that_may_be(method, Precision::StaticInt8);
    OpSet able = ops_for_int8(graph, flow);
    for (size_t id = 0; id < able.size(); ++id) {  // factors make a scalar a row
      const Op& op = graph.ops[id];
      const auto is_scaled = [&](ValueId value) {
        return calibration.scaling.folded.contains(value);
      };
      if (able[id] && constant_slot(graph, op))
        able[id] = !is_scaled(op.result()) && std::ranges::none_of(op.inputs, is_scaled);
    }
    const OpSet ops = region_of(graph, flow, seeds, able).ops;
    calibration.ranges = calibrate_ranges(graph, flow, ops, calibration.scaling, bench);
    for (size_t id = 0; id < ops.size(); ++id)
      calibration.int8_ops[id] =
          ops[id] && !seeds[id] && has_ranges(graph.ops[id], calibration.ranges);
    for_each_use(method, [&](Layer& layer, const Use& use) {
      if (seeds[use.id] &&
          (!has_ranges(use.op, calibration.ranges) || !flow.is_stable(use.op.result())))
        std::erase(layer.ladder, Precision::StaticInt8);
    });
  }

  void find_half_ops(size_t method, const Bench* bench) {
    const Graph& graph = methods_[method];
    const Dataflow flow(graph);
    const OpSet seeds = nodes_that_may_be(method, Precision::Fp16);
    OpSet ops = region_of(graph, flow, seeds, ops_for_fp16(graph, flow)).ops;
    if (bench != nullptr) ops = within_half_range(graph, ops, *bench);
    for (size_t id = 0; id < ops.size(); ++id)
      result_.methods[method].fp16_ops[id] = ops[id] && !seeds[id];
    for_each_use(method, [&](Layer& layer, const Use& use) {
      if (seeds[use.id] && (!ops[use.id] || !flow.is_stable(use.op.result())))
        std::erase(layer.ladder, Precision::Fp16);
    });
  }

  Evidence evidence_for(const ScaledWeight& weight, Precision precision) const {
    const Layer& layer = weight.layer;
    const bool is_matrix =
        layer.width() == layer.weight.shape.back() && layer.uses[0].groups() == 1;
    Evidence evidence;
    for (const Use& use : layer.uses) {
      if (use.is_lookup()) continue;
      const Calibration& calibration = result_.methods[use.method];
      if (precision == Precision::Int8 && layer.may_be(Precision::StaticInt8)) {
        // So that the bias fits 32 bits, with room for the sum.
        const Vector least = scaled_bias(methods_[use.method], use, calibration.scaling).abs() /
                             (0x1p29F * calibration.ranges.at(use.op.operand()).scale);
        evidence.least_scales =
            evidence.least_scales.size() > 0 ? Vector(least.max(evidence.least_scales)) : least;
      }
      const Channels* seen = observed(observations_[use.method], use.op.operand());
      if (seen == nullptr) continue;
      const Vector factors =
          weight.of_input.size() > 0 ? weight.of_input : Vector::Ones(seen->highs().size());
      if (layer.has_one_node() && LayerOp{use.op}.bias() != kNoValue &&
          !use.op.is(Xnn::ConvTranspose2d))
        evidence.means = seen->means() * factors;
      if (!is_matrix || evidence.rows.rows() >= kMostRowsKept) continue;
      const Matrix rows = seen->rows().array().rowwise() * factors;
      evidence.rows.conservativeResize(evidence.rows.rows() + rows.rows(), rows.cols());
      evidence.rows.bottomRows(rows.rows()) = rows;
    }
    return evidence;
  }

  bool can_requantize(size_t index) const {
    const float largest = result_.rounded_at(index, Precision::Int8)->scales.maxCoeff();
    return std::ranges::all_of(layers_[index].uses, [&](const Use& use) {
      const Ranges& ranges = result_.methods[use.method].ranges;
      return ranges.at(use.op.operand()).scale * largest <
             passes::kCoarsestSums * ranges.at(use.op.result()).scale;
    });
  }

  const std::vector<Graph>& methods_;
  const Allowed& allowed_;
  std::vector<Layer>& layers_;
  std::vector<Observations> observations_;
  Calibrated result_;
};

}  // namespace

const Rounded* Calibrated::rounded_at(size_t layer, Precision precision) const {
  if (!is_integer(precision)) return nullptr;
  return &weights.at({layer, precision == Precision::Int4 ? precision : Precision::Int8});
}

Calibrated calibrate(const std::vector<Graph>& methods, const std::vector<const Bench*>& benches,
                     const Allowed& allowed, std::vector<Layer>& layers) {
  Calibrator calibrator(methods, allowed, layers);
  for (size_t method = 0; method < methods.size(); ++method)
    calibrator.study(method, benches[method]);
  return std::move(calibrator).finish();
}

}  // namespace modelwhy::quantize
