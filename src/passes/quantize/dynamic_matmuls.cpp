// The partitioner refuses a dynamically quantized matmul whose weight has one scale. Kernels then
// find the input's range, round it and widen it again, and the matmul runs in float. XNNPACK's own
// form does all that in one node, with a range for each row, as for an export with scales by
// channel.

#include "passes/pass.h"
#include "passes/quantize/narrow_weights.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

// The float that was rounded to all of int8, by a range that is found from that very float.
std::optional<ValueId> before_rounding(const Rewriter& r, ValueId value) {
  const Op* widens = r.flow().defining_op(behind_reshapes(r.graph(), r.flow(), value));
  if (widens == nullptr || !widens->is(Aten::DequantizePerTensor, Aten::DequantizePerToken))
    return {};
  const Op* rounds = r.flow().defining_op(widens->operand());
  if (rounds == nullptr || !rounds->is(Aten::QuantizePerTensor, Aten::QuantizePerToken) ||
      r[rounds->result()].dtype != DType::I8 || rounds->inputs.size() != 3 ||
      !std::ranges::equal(std::span(rounds->inputs).subspan(1),
                          std::span(widens->inputs).subspan(1)))
    return {};
  const Bounds range = QuantizeKernel{*rounds}.range();
  const Op* chooses = r.flow().defining_op(rounds->inputs.back());
  const bool is_dynamic = chooses != nullptr && chooses->is(Aten::ChooseQParams) &&
                          chooses->operand() == rounds->operand();
  return is_dynamic && range.high - range.low >= UINT8_MAX - 1 ? std::optional(rounds->operand())
                                                               : std::nullopt;
}

void quantize_in_node(Rewriter& r, const Op& op) {
  auto layer = Layer::of(r, &op);
  if (!layer || op.kind != Kind::Linear || !r[layer->weight].marks.expanded) return;
  const std::optional<ValueId> input = before_rounding(r, layer->input);
  if (!input || r[*input].dtype != DType::F32 || r[layer->input].rank() < 2) return;
  require(r[*input].dim_order.empty(), kHasDimOrder);
  const std::optional<Value> weight = narrowed(r[layer->matrix(r)]);
  require(weight.has_value(), "its weights have no int8 form with a scale for each row");
  const ValueId rows = reshape(r, *input, r[layer->input].shape);
  Value steps = r[rows];
  steps.dtype = DType::I8;
  steps.quantization = {.scheme = Quantization::Scheme::Dynamic, .axis = 1};
  layer->input = r.emit(executorch::xnn_op(Xnn::Convert, {rows}), steps);
  layer->weight = r.add_constant(weight.value());
  r.replace(layer->emit(r));
}

}  // namespace

const Pass kDynamicMatMuls = {
    .info = {.name = "dynamic-matmuls",
             .description = "dynamically quantized matmuls given XNNPACK's int8 path",
             .phase = Phase::Target,
             .exactness = Exactness::Steps,
             .repairs = "dtype-round-trip"},
    .body = quantize_in_node};

}  // namespace modelwhy::passes
