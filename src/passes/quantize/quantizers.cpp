// The kernels that quantize and dequantize by a stored scale become Convert nodes, so that the ops
// between them can join a delegate.

#include "ir/ops/kernels.h"
#include "passes/pass.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

// A kernel's int8 tensor has no scale of its own, so a view gives it one, or takes it away.
ValueId with_steps(Rewriter& r, ValueId x, const std::optional<Quantization>& steps) {
  Value result = r[x];
  result.quantization = steps;
  return r[x].same_quantization(result) ? x : r.emit(executorch::view_op(x, kNoValue), result);
}

void lower_quantizer(Rewriter& r, const Op& op) {
  const auto kernel = as<QuantizeKernel>(op);
  const std::optional<Quantization> steps = kernel ? kernel->steps() : std::nullopt;
  if (!steps || r.flow().is_input_independent(op.result())) return;
  const bool quantizes = op.is(Aten::QuantizePerTensor);
  Value result = r[op.result()];
  const Value& input = r[op.operand()];
  require((quantizes ? result : input).dtype == DType::I8 &&
              (quantizes ? input : result).dtype == DType::F32,
          "XNNPACK converts only between fp32 and int8");
  require(!input.dynamic, kSizeVaries);
  require(input.elements() > 0, kIsEmpty);
  require(input.rank() <= executorch::kMaxXnnRank, kTooManyAxes);
  require(input.dim_order.empty() && result.dim_order.empty(), kHasDimOrder);
  if (!quantizes)
    return r.replace(
        r.emit(executorch::xnn_op(Xnn::Convert, {with_steps(r, op.operand(), steps)}), result));
  ValueId x = op.operand();
  if (const Bounds range = kernel->range(); range.low > INT8_MIN || range.high < INT8_MAX)
    x = clamp(r, x, (range.low - steps->zero_point) * steps->scale,
              (range.high - steps->zero_point) * steps->scale);
  result.quantization = steps;
  r.replace(with_steps(r, r.emit(executorch::xnn_op(Xnn::Convert, {x}), result),
                       r[op.result()].quantization));
}

}  // namespace

const Pass kQuantizers = {
    .info = {.name = "quantizers",
             .description = "quantize and dequantize kernels handed to XNNPACK",
             .phase = Phase::Lower,
             .exactness = Exactness::Steps,
             .repairs = "dtype-round-trip"},
    .body = lower_quantizer};

}  // namespace modelwhy::passes
