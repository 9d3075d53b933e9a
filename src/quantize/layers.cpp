#include "quantize/layers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "ir/elements.h"
#include "ir/ops/views.h"
#include "quantize/matrix.h"
#include "rewrite/choices.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::quantize {
namespace {

// Narrower matmuls, like filters of ones, are the sums and means that norms are made of.
constexpr int64_t kLeastSide = 8;
constexpr int64_t kLeastTable = 1 << 16;
// A layer with fewer rows, such as a squeeze-and-excite gate, gains nothing from static ranges.
constexpr int64_t kLeastStaticRows = 8;
constexpr float kLargestHalf = 65504;

bool is_stored_float(const Value& value) {
  return value.is_constant() && passes::is_plain_float(value) && value.dim_order.empty() &&
         value.elements() > 0;
}

// The weight as [out, ...], after changing `op` to take it so.
std::optional<Value> upright_weight(const Graph& graph, const Dataflow& flow, Op& op) {
  if (op.outputs.size() != 1 || flow.has_effects(op) ||
      !passes::is_plain_float(graph[op.result()]) || graph[op.result()].elements() == 0)
    return {};
  if (op.is(Aten::Embedding) && op.inputs.size() == 2) {
    const Value& table = graph[op.operand()];
    const bool fits = is_stored_float(table) && table.rank() == 2 && table.dtype == DType::F32 &&
                      table.elements() >= kLeastTable && graph[op.inputs[1]].dtype == DType::I64 &&
                      graph[op.result()].rank() > 1;
    return fits ? std::optional(table) : std::nullopt;
  }
  const auto node = as<LayerOp>(op);
  if (!node || !passes::is_plain_float(graph[node->input()]) ||
      !(flow.is_stable(node->input()) || graph[node->input()].storage == Storage::State) ||
      graph[node->input()].rank() < 2 || !is_stored_float(graph[node->weight()]) ||
      (node->bias() != kNoValue && !is_stored_float(graph[node->bias()])))
    return {};
  Value weight = graph[node->weight()];
  Ints order;
  if (op.kind == Kind::Linear) {
    if (weight.rank() != 2 || std::ranges::min(weight.shape) < kLeastSide) return {};
    if (node->is_weight_transposed()) order = {1, 0};
    set_weight_transposed(op, false);
  } else if (weight.rank() != 4 || (op.is(Xnn::DepthwiseConv2d) && uniform_element(weight) == 1)) {
    return {};
  } else if (op.is(Xnn::DepthwiseConv2d)) {
    order = {3, 1, 2, 0};
    op = ConvolutionOp{op}.retyped(Xnn::Conv2d);
    const int64_t channels = graph[op.operand()].shape.back();
    op.set(Attr::of_int("groups", channels));
    ConvolutionOp::set_input_channels(op, 1);
    ConvolutionOp::set_output_channels(op, weight.shape[3] / channels);
  }
  if (order.empty()) return weight;
  return Value{.dtype = weight.dtype,
               .shape = permuted(weight.shape, order),
               .storage = Storage::Constant,
               .data = transposed_data(weight, order)};
}

// Infinite if one is a NaN.
float largest_weight(const Layer& layer) {
  constexpr int64_t kRowsAtOnce = 256;
  float largest = 0;
  for (int64_t first = 0; first < layer.rows(); first += kRowsAtOnce) {
    const Matrix rows =
        rows_of(layer.weight, layer.width(), first, std::min(kRowsAtOnce, layer.rows() - first));
    if (!rows.allFinite()) return INFINITY;
    largest = std::max(largest, rows.cwiseAbs().maxCoeff());
  }
  return largest;
}

std::vector<Precision> ladder_of(const Layer& layer, const std::vector<Graph>& methods,
                                 const Allowed& allowed, const std::vector<bool>& is_calibrated) {
  const auto all_uses = [&](auto test) { return std::ranges::all_of(layer.uses, test); };
  const float largest = largest_weight(layer);
  if (std::isinf(largest)) return {Precision::Float};
  const bool is_matrix = all_uses([](const Use& use) { return use.op.kind != Kind::Convolution; });
  const bool may_be_static = all_uses([&](const Use& use) {
    return is_calibrated[use.method] && suits_static_ranges(methods[use.method], use);
  });
  const bool may_be_half = allowed.xnnpack && layer.weight.dtype == DType::F32 &&
                           largest < kLargestHalf && all_uses([&](const Use& use) {
                             return methods[use.method][use.op.result()].dtype == DType::F32;
                           });
  std::vector<Precision> ladder;
  if (allowed.int4 && is_matrix && layer.width() % std::max<int64_t>(allowed.group_size, 2) == 0)
    ladder.push_back(Precision::Int4);
  if (allowed.int8 && may_be_static) ladder.push_back(Precision::StaticInt8);
  if ((allowed.int8 || (allowed.int4 && is_matrix)) &&
      all_uses([](const Use& use) { return use.groups() == 1; }))
    ladder.push_back(Precision::Int8);
  if (allowed.fp16 && may_be_half) ladder.push_back(Precision::Fp16);
  if ((allowed.fp16 || allowed.fp16_weights) && may_be_half)
    ladder.push_back(Precision::Fp16Weights);
  ladder.push_back(Precision::Float);
  return ladder;
}

}  // namespace

int64_t Use::groups() const {
  return op.kind == Kind::Convolution ? ConvolutionOp{op}.groups() : 1;
}

bool Layer::may_be(Precision precision) const { return std::ranges::count(ladder, precision) > 0; }

std::string Layer::describe() const {
  const bool has_lookup = std::ranges::any_of(uses, &Use::is_lookup);
  const Op& op = uses[0].op;
  const std::string what = op.kind == Kind::Convolution ? passes::describe_convolution(op)
                           : !has_lookup                ? "linear"
                           : std::ranges::all_of(uses, &Use::is_lookup) ? "embedding"
                                                                        : "embedding and linear";
  return fmt::format("{} [{}]", what, fmt::join(weight.shape, ","));
}

bool suits_static_ranges(const Graph& method, const Use& use) {
  const Value& result = method[use.op.result()];
  return use.op.kind == Kind::Convolution && (use.groups() == 1 || use.op.is(Xnn::Conv2d)) &&
         result.elements() >= kLeastStaticRows * result.shape.back();
}

void fuse_clamps(Graph& graph) {
  const Dataflow flow(graph);
  std::vector<bool> is_fused(graph.ops.size());
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    const Op& clamp = graph.ops[id];
    if (!clamp.is(Xnn::Clamp) || !flow.is_movable(clamp) || !flow.has_one_use(clamp.operand()) ||
        flow.defining_op(clamp.operand()) == nullptr)
      continue;
    Op& source = graph.ops[flow.producer(clamp.operand())];
    if ((!as<LayerOp>(source) && !source.is(Xnn::Add, Xnn::Subtract, Xnn::Multiply)) ||
        clamp_of(source) || !graph[source.result()].same_type(graph[clamp.result()]))
      continue;
    set_clamp(source, clamp_of(clamp));
    source.outputs = clamp.outputs;
    is_fused[id] = true;
  }
  std::erase_if(graph.ops, [&](const Op& op) { return is_fused[&op - graph.ops.data()]; });
}

bool has_layers(const Graph& graph) {
  const Dataflow flow(graph);
  return std::ranges::any_of(graph.ops,
                             [&](Op op) { return upright_weight(graph, flow, op).has_value(); });
}

std::vector<Layer> layers_of(const std::vector<Graph>& methods, const Allowed& allowed,
                             const std::vector<bool>& is_calibrated) {
  std::vector<Layer> layers;
  std::map<std::tuple<DType, std::vector<int64_t>, std::string_view>, size_t> places;
  for (size_t method = 0; method < methods.size(); ++method) {
    const Graph& graph = methods[method];
    const Dataflow flow(graph);
    for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
      Op op = graph.ops[id];
      std::optional<Value> weight = upright_weight(graph, flow, op);
      if (!weight) continue;
      weight->data = weight->data.made();
      const auto [entry, is_new] =
          places.try_emplace({weight->dtype, weight->shape, weight->data.text()}, layers.size());
      if (is_new) layers.push_back({*weight});
      layers[entry->second].uses.push_back({method, id, std::move(op)});
    }
  }
  for (Layer& layer : layers) layer.ladder = ladder_of(layer, methods, allowed, is_calibrated);
  return layers;
}

}  // namespace modelwhy::quantize
