#include "quantize/forms.h"

#include <algorithm>

#include "ir/ops/arguments.h"
#include "ir/ops/kernels.h"
#include "ir/ops/views.h"
#include "rewrite/layer.h"

namespace modelwhy::quantize {
namespace {

// XNNPACK has the first of two 4-bit weights in the low half of a byte, and the embedding kernel in
// the high half. So where they share the bytes, the kernel's result has its neighbours swapped.
ValueId with_neighbours_swapped(Retyper& out, ValueId rows) {
  const size_t rank = out[rows].rank();
  const int64_t width = out[rows].shape.back();
  const auto on_last_axis = [&](const char* name, int64_t number) {
    return Attr::of_ints(name, left_padded({number}, rank, 0));
  };
  const ValueId padded =
      out.compute(Xnn::StaticConstantPad, {rows},
                  {on_last_axis("pre_paddings", 1), on_last_axis("post_paddings", 1),
                   Attr::of_float("padding_value", 0)});
  const auto shifted = [&](int64_t offset, int64_t parity) {
    const ValueId part =
        out.compute(Xnn::StaticSlice, {padded},
                    {on_last_axis("offsets", offset), on_last_axis("sizes", width)});
    const Matrix mask =
        Matrix::NullaryExpr(1, width, [&](int64_t i) { return i % 2 == parity ? 1.0F : 0.0F; });
    return out.compute(Xnn::Multiply, {part, out.add(constant_of(mask, {width}))});
  };
  return out.compute(Xnn::Add, {shifted(2, 0), shifted(0, 1)});
}

ValueId emit_lookup(Retyper& out, const Form& form) {
  const Layer& layer = *form.layer;
  Op op = form.use->op;
  const ValueId result = op.result();
  if (!is_integer(form.precision)) {
    op.inputs[0] = out.add(ScaledWeight{layer}.stored(DType::F16));
    return out.emit(std::move(op), {DType::F16}, result);
  }
  const bool is_int4 = form.precision == Precision::Int4;
  const bool is_tied = !std::ranges::all_of(layer.uses, &Use::is_lookup);
  Value table{.dtype = is_int4 ? DType::U8 : DType::I8,
              .shape = {layer.rows(), layer.width() / (is_int4 ? 2 : 1)},
              .storage = Storage::Constant,
              .data = form.rounded->weight.data};
  if (is_int4 && !is_tied) {
    std::vector<uint8_t> bytes(table.data.data(), table.data.data() + table.data.size());
    for (uint8_t& byte : bytes) byte = std::rotl(byte, 4);
    table.data = Bytes::of(std::move(bytes));
  }
  const Vector& scales = form.rounded->scales;
  const int64_t groups = scales.size() / layer.rows();
  Op kernel = executorch::kernel_op(is_int4 ? "quantized_decomposed::embedding_4bit.out"
                                            : "quantized_decomposed::embedding_byte.out");
  kernel.inputs = {
      out.add(table),
      out.add(constant_of(scales, groups > 1 ? Ints{layer.rows(), groups} : Ints{layer.rows()})),
      op.inputs[1]};
  const auto operand = [](size_t slot) { return Attr::of_slot(Attr::Type::Input, slot); };
  kernel.attrs = {operand(0),
                  operand(1),
                  Attr(),  // no zero points
                  Attr::of_int("", is_int4 ? -8 : -127),
                  Attr::of_int("", is_int4 ? 7 : 127),
                  operand(2)};
  executorch::add_result_arguments(kernel, 1);
  const ValueId rows = out.emit(std::move(kernel), {}, result);
  return is_int4 && is_tied ? with_neighbours_swapped(out, rows) : rows;
}

// XNNPACK takes a bias in steps of its input's scale times the weight's, whatever scales it names.
// So it names the weight's, which the file has anyway.
Value bias_in_steps(const Vector& bias, const Rounded& rounded, float input_scale) {
  const Eigen::Array<int32_t, 1, Eigen::Dynamic> steps =
      (bias.cast<double>() / (rounded.scales.cast<double>() * input_scale))
          .max(INT32_MIN / 2)
          .min(INT32_MAX / 2)
          .rint()
          .cast<int32_t>();
  return {.dtype = DType::I32,
          .shape = {steps.size()},
          .quantization = rounded.weight.quantization,
          .storage = Storage::Constant,
          .data = Bytes::copy(steps.data(), steps.size() * sizeof(int32_t))};
}

// Arm's KleidiAI kernels need just this: an input from a Convert of its own kind, a weight that is
// not transposed, and a result in fp32.
void make_dynamic(Retyper& out, const Form& form, Op& op, ValueId input) {
  Value weight = form.rounded->weight;
  if (op.kind == Kind::Convolution && passes::is_pointwise(op)) {  // so each pixel gets a range
    const std::optional<Bounds> clamp = clamp_of(op);
    op = executorch::xnn_op(Xnn::FullyConnected, {});
    set_clamp(op, clamp);
    weight.shape = {form.layer->rows(), form.layer->width()};
  }
  const int axes = op.kind == Kind::Linear ? 1 : 3;
  const Quantization steps{.scheme = Quantization::Scheme::Dynamic, .axis = axes};
  const int kind = axes + 4 * (1 + static_cast<int>(form.precision));
  op.inputs = {out.as(input, {DType::I8, steps}, kind), out.add(std::move(weight))};
}

}  // namespace

ScaledWeight scaled_weight(const Layer& layer, const Scaling& scaling, Precision precision) {
  if (!layer.has_one_node()) return {layer};
  return {layer, scaling.of_input(layer.uses[0], precision), scaling.of(layer.uses[0].op.result())};
}

Vector scaled_bias(const Graph& graph, const Use& use, const Scaling& scaling) {
  const int64_t channels = graph[use.op.result()].shape.back();
  const ValueId bias = LayerOp{use.op}.bias();
  if (bias == kNoValue) return Vector::Zero(channels);
  const Vector numbers = rows_of(graph[bias], channels, 0, 1);
  const Vector factors = scaling.of(use.op.result());
  return factors.size() > 0 ? Vector(numbers * factors) : numbers;
}

ValueId emit_form(Retyper& out, const Graph& graph, const Calibration& calibration,
                  const Form& form, ValueId input) {
  const Use& use = *form.use;
  if (use.is_lookup()) return emit_lookup(out, form);
  const ScaledWeight weight = scaled_weight(*form.layer, calibration.scaling, form.precision);
  Vector bias = scaled_bias(graph, use, calibration.scaling);
  if (form.rounded != nullptr) bias -= form.rounded->shifts;
  Op op = use.op;
  Format result;
  Value stored_bias = constant_of(bias, {bias.size()});
  if (form.precision == Precision::StaticInt8) {
    const Quantization& steps = calibration.ranges.at(use.op.operand());
    op.inputs = {out.as(input, {DType::I8, steps}), out.add(form.rounded->weight)};
    stored_bias = bias_in_steps(bias, *form.rounded, steps.scale);
    result = {DType::I8, calibration.ranges.at(use.op.result())};
  } else if (is_integer(form.precision)) {
    if (weight.of_input.size() > 0 && calibration.scaling.of(use.op.operand()).size() == 0)
      input = out.times(input, constant_of(weight.of_input, {weight.of_input.size()}));
    make_dynamic(out, form, op, input);
  } else {
    const bool is_half = form.precision == Precision::Fp16;
    const bool needs_fp32 =
        is_half && op.kind == Kind::Convolution &&
        (form.runtime_minor < kFirstWithHalfFilters || op.is(Xnn::ConvTranspose2d));
    const DType stored = form.precision == Precision::Float || needs_fp32 ? DType::F32 : DType::F16;
    result = {is_half ? DType::F16 : DType::F32};
    op.inputs = {out.as(input, result), out.add(weight.stored(stored))};
    // Before 1.5, the bias of a convolution is read as its filter's type, whatever it says.
    if (is_half || op.kind == Kind::Convolution)
      stored_bias = constant_of(bias, {bias.size()}, stored);
  }
  stored_bias.key = key_of(stored_bias.data);
  if (LayerOp{use.op}.bias() != kNoValue) op.inputs.push_back(out.add(std::move(stored_bias)));
  return out.emit(std::move(op), result, use.op.result());
}

}  // namespace modelwhy::quantize
