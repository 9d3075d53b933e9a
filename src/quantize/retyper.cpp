#include "quantize/retyper.h"

#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "rewrite/dead_code.h"

namespace modelwhy::quantize {
namespace {

bool has_format(const Value& value, const Format& format) {
  return value.dtype == format.dtype &&
         value.same_quantization({.quantization = format.quantization});
}

Value converted_constant(const Value& constant, const Format& format) {
  std::vector<double> numbers = elements_of(constant);
  if (const auto& steps = format.quantization) {
    for (double& number : numbers)
      number = std::clamp<double>(std::rint(number / steps->scale) + steps->zero_point, INT8_MIN,
                                  INT8_MAX);
  }
  return {.dtype = format.dtype,
          .shape = constant.shape,
          .quantization = format.quantization,
          .storage = Storage::Constant,
          .data = encode_elements(format.dtype, numbers)};
}

}  // namespace

Retyper::Retyper(Graph graph) : graph_(std::move(graph)) { graph_.ops.clear(); }

ValueId Retyper::add_input(Value value) {
  value.storage = Storage::Input;
  return graph_.inputs.emplace_back(add(std::move(value)));
}

void Retyper::begin(const Op& op, int32_t id) {
  origin_ = id;
  if (!op.is_control_flow()) return;
  narrow_.clear();
  conversions_.clear();
  products_.clear();
}

void Retyper::keep(Op op) {
  op.origin = origin_;
  graph_.ops.push_back(std::move(op));
}

ValueId Retyper::emit(Op op, const Value& result) {
  op.outputs = {add({.dtype = result.dtype,
                     .shape = result.shape,
                     .dynamic = result.dynamic,
                     .quantization = result.quantization})};
  keep(std::move(op));
  return graph_.ops.back().result();
}

ValueId Retyper::emit(Op op, const Format& format, ValueId like) {
  Value result = graph_[like];
  std::tie(result.dtype, result.quantization) = std::tie(format.dtype, format.quantization);
  return emit(std::move(op), result);
}

ValueId Retyper::compute(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs) {
  Op op = executorch::xnn_op(type, std::move(inputs), std::move(attrs));
  const Value result{.shape = executorch::node_output_shape(graph_, op),
                     .dynamic = graph_[op.operand()].dynamic};
  return emit(std::move(op), result);
}

// What is made of a state is made anew, since the state may have changed.
ValueId Retyper::as(ValueId value, const Format& format, int kind) {
  const auto narrow = narrow_.find(value);
  if (narrow != narrow_.end() && has_format(graph_[narrow->second], format)) return narrow->second;
  if (has_format(graph_[value], format)) return value;
  const Quantization steps = format.quantization.value_or(Quantization());
  const std::tuple key(value, format.dtype, kind, steps.scale, steps.zero_point);
  if (conversions_.contains(key) && graph_[value].storage != Storage::State)
    return conversions_.at(key);
  if (graph_[value].is_constant() && steps.scheme != Quantization::Scheme::Dynamic)
    return conversions_[key] = add(converted_constant(graph_[value], format));
  const ValueId source = format.quantization ? as(value, {}) : value;
  return conversions_[key] = emit(executorch::xnn_op(Xnn::Convert, {source}), format, value);
}

ValueId Retyper::times(ValueId value, const Value& factors) {
  if (!products_.contains(value) || graph_[value].storage == Storage::State)
    products_[value] = compute(Xnn::Multiply, {value, add(factors)});
  return products_.at(value);
}

void Retyper::replace(ValueId old, ValueId made) {
  if (has_format(graph_[made], {graph_[old].dtype})) {
    graph_.ops.back().outputs = {old};
    return;
  }
  narrow_[old] = made;
  const bool goes_by_fp32 = graph_[made].quantization && graph_[old].dtype != DType::F32;
  Op back = executorch::xnn_op(Xnn::Convert, {goes_by_fp32 ? as(made, {}) : made});
  back.outputs = {old};
  keep(std::move(back));
}

Graph Retyper::finish() && {
  passes::remove_dead_code(graph_);
  verify(graph_);
  return std::move(graph_);
}

}  // namespace modelwhy::quantize
