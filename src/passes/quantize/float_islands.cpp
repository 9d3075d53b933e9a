// A node between a dequantize and a quantize takes the int8 tensors themselves, which moves a fifth
// of the bytes. A layer whose weights were widened gets those back in int8 too.

#include <algorithm>
#include <cmath>

#include "cost/slow_paths.h"
#include "evaluate/functions.h"
#include "ir/elements.h"
#include "passes/pass.h"
#include "passes/quantize/narrow_weights.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/int8_nodes.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

bool is_static_int8(const Value& value) {
  return value.dtype == DType::I8 && is_movable_by_node(value);
}

bool is_quantizer(const Graph& graph, const Op& op) {
  return op.is(Xnn::Convert) && graph[op.operand()].dtype == DType::F32 &&
         is_static_int8(graph[op.result()]);
}

// What a float was dequantized from, with any moves since then done again in int8.
std::optional<ValueId> steps_behind(Rewriter& r, ValueId value) {
  const Op* op = r.flow().defining_op(value);
  if (op == nullptr || r[value].dtype != DType::F32) return {};
  if (op->is(Xnn::Convert))
    return is_static_int8(r[op->operand()]) ? std::optional(op->operand()) : std::nullopt;
  const bool is_plain_view = op->kind == Kind::View && op->attrs.empty() && !r[value].dynamic;
  if (!(is_plain_view || (op->is_xnnpack() && only_picks(*op))) || op->kind == Kind::Resize ||
      op->inputs.size() != 1 || !r.flow().has_one_use(value) || !r[value].dim_order.empty())
    return {};
  const std::optional<ValueId> source = steps_behind(r, op->operand());
  if (!source) return {};
  Value result = r[value];
  std::tie(result.dtype, result.quantization) = std::tie(r[*source].dtype, r[*source].quantization);
  Op moved = *op;
  moved.inputs = {*source};
  return r.emit(std::move(moved), result);
}

// A mean hardly changes if its terms are rounded. So a function before it is done in int8, with
// steps that span all that it can give.
std::optional<ValueId> steps_of_function(Rewriter& r, ValueId value) {
  const Op* op = r.flow().defining_op(value);
  if (op == nullptr || !op->is(Xnn::Hardswish, Xnn::Gelu, Xnn::Sigmoid, Xnn::Tanh)) return {};
  const std::optional<ValueId> input = steps_behind(r, op->operand());
  if (!input) return {};
  const Quantization steps = r[*input].quantization.value();
  Bounds range;
  for (int code = INT8_MIN; code <= INT8_MAX; ++code) {
    const double y =
        reference::function_of(op->function())((code - steps.zero_point) * double{steps.scale}, 0);
    range = {std::min(range.low, y), std::max(range.high, y)};
  }
  if (range.low == range.high) return {};
  Value result = r[*input];
  result.quantization = int8_steps_for(range);
  Op table = *op;
  table.inputs = {*input};
  return r.emit(std::move(table), result);
}

ValueId requantized(Rewriter& r, ValueId x, const Quantization& steps) {
  Value result = r[x];
  result.quantization = steps;
  if (r[x].same_quantization(result)) return x;
  const Op convert = executorch::xnn_op(Xnn::Convert, {x});
  require(takes_steps(convert, std::array{r[x].quantization.value()}, steps), kScalesFarApart);
  return r.emit(convert, result);
}

void give_int8_weights(Rewriter& r, const Op& source, Op& op, const Quantization& input,
                       const Quantization& result) {
  const auto layer = Layer::of(r, &source);
  require(layer && r[layer->weight].marks.expanded && !source.is(Xnn::DepthwiseConv2d) &&
              (!source.is(Xnn::ConvTranspose2d) || ConvolutionOp{source}.groups() == 1),
          "its weights are not quantized");
  Value matrix = r[source.kind == Kind::Linear ? layer->matrix(r) : layer->weight];
  const Ints shape =
      std::exchange(matrix.shape, {matrix.shape[0], matrix.elements() / matrix.shape[0]});
  std::optional<Value> weight = narrowed(matrix);
  require(weight.has_value(), "its weights are not quantized");
  weight.value().shape = shape;
  const Quantization steps = weight.value().quantization.value();
  const std::vector<double> scales = elements_of(DType::F32, steps.scales, 0, shape[0]);
  require(std::ranges::max(scales) * input.scale < kCoarsestSums * result.scale, kScalesFarApart);
  op.inputs = {op.operand(), r.add_constant(weight.value())};
  if (source.kind == Kind::Linear) set_weight_transposed(op, false);
  if (layer->bias == kNoValue) return;
  std::vector<double> bias = elements_of(r[layer->bias]);
  for (size_t i = 0; i < bias.size(); ++i) {
    constexpr double kLargestBias = 0x1p30;
    const double step = scales.at(i) * input.scale;
    bias[i] = std::rint(bias[i] / step);
    // A row of few distinct weights may have been given a coarser scale than it had.
    require(std::abs(bias[i]) < kLargestBias && step < result.scale, kScalesFarApart);
  }
  op.inputs.push_back(r.add_constant({.dtype = DType::I32,
                                      .shape = {shape[0]},
                                      .quantization = steps,
                                      .data = encode_elements(DType::I32, bias)}));
}

// Transposing few channels is slower in bytes than in floats.
bool transposes_floats_instead(Rewriter& r, const Op& op) {
  const Op* source = r.flow().defining_op(op.operand());
  if (!is_slow_in_int8(r.graph(), op) || source == nullptr || !is_quantizer(r.graph(), *source) ||
      !r.flow().has_one_use(op.operand()))
    return false;
  const ValueId floats = transpose(r, source->operand(), TransposeOp{op}.order());
  r.replace(r.emit(executorch::xnn_op(Xnn::Convert, {floats}), r[op.result()]));
  return true;
}

void keep_in_int8(Rewriter& r, const Op& quantizer) {
  if (quantizer.is(Xnn::StaticTranspose) && transposes_floats_instead(r, quantizer)) return;
  if (!is_quantizer(r.graph(), quantizer)) return;
  const Value& wanted = r[quantizer.result()];
  const Quantization steps = wanted.quantization.value();
  if (const auto same = steps_behind(r, quantizer.operand()))
    return r.replace(requantized(r, *same, steps));

  const Op* source = r.flow().defining_op(quantizer.operand());
  if (source == nullptr || !source->is_xnnpack() || r[source->result()].dtype != DType::F32) return;
  // A layer's ReLU is a clamp of its int8 result.
  const Op* before = source->is(Xnn::Clamp) ? r.flow().defining_op(source->operand()) : nullptr;
  const bool takes_clamp = before != nullptr && (as<LayerOp>(before) || before->is(Xnn::Add)) &&
                           !clamp_of(*before) && r.flow().has_one_use(source->result()) &&
                           r.flow().has_one_use(before->result());
  const Op& computer = takes_clamp ? *before : *source;
  Op op = computer;
  if (takes_clamp) set_clamp(op, clamp_of(*source));
  const bool is_layer = as<LayerOp>(op).has_value();
  const bool is_join = op.kind == Kind::Concat;
  if (!is_layer && !is_join && !has_int8_arithmetic(op)) return;
  // A function of one byte is a table, which costs no more than the conversion that it replaces.
  if (op.kind != Kind::Unary && !r.flow().has_one_use(source->result())) return;
  std::vector<Quantization> operands;
  for (ValueId& input : std::span(op.inputs).first(is_layer ? 1 : op.inputs.size())) {
    std::optional<ValueId> narrow = steps_behind(r, input);
    if (!narrow && op.kind == Kind::Reduce) narrow = steps_of_function(r, input);
    if (!narrow) return;
    input = is_join ? requantized(r, *narrow, steps) : *narrow;
    operands.push_back(r[input].quantization.value());
  }
  if (is_layer) {
    give_int8_weights(r, computer, op, operands[0], steps);
  } else {
    require(takes_steps(op, operands, steps), kScalesFarApart);
  }
  r.replace(r.emit(std::move(op), wanted));
}

}  // namespace

const Pass kFloatIslands = {
    .info = {.name = "float-islands",
             .description = "ops between a dequantize and a quantize done in int8",
             .phase = Phase::Target,
             .exactness = Exactness::Steps,
             .repairs = "slow-int8"},
    .body = keep_in_int8};

}  // namespace modelwhy::passes
