#include "evaluate/reference.h"

#include <cmath>

#include "base/error.h"
#include "base/half.h"
#include "base/interrupt.h"
#include "evaluate/step.h"
#include "ir/dataflow.h"
#include "ir/elements.h"

namespace modelwhy::reference {
namespace {

// Floats keep every digit, unless the model asks for half precision with a cast.
double as_stored(double number, DType dtype, const Op& op) {
  if (dtype == DType::Bool) return number != 0 ? 1 : 0;
  if (!is_float(dtype)) {  // it wraps around
    const double span = std::ldexp(1, bits_of(dtype));
    const double least = dtype >= DType::U8 ? 0 : -span / 2;
    const double whole = std::trunc(number);
    return whole - span * std::floor((whole - least) / span);
  }
  if (dtype == DType::BF16 && op.kind == Kind::Cast) fail("it rounds to bf16");
  return dtype == DType::F16 && op.kind == Kind::Cast
             ? from_half(to_half(static_cast<float>(number)))
             : number;
}

Tensor end_to_end(const Step& step) {
  Tensor whole{step.shapes.at(0), {}};
  for (const ValueId part : step.op.inputs)
    std::ranges::copy(step.operands.at(part).items, std::back_inserter(whole.items));
  return whole;
}

class Evaluation {
 public:
  Evaluation(const Graph& graph, const std::map<ValueId, double>& sizes)
      : graph_(graph), flow_(graph), sizes_(sizes) {}

  std::vector<Value> run(const std::vector<Value>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].is_tensor())
        tensors_[graph_.inputs.at(i)] = {inputs[i].shape, elements_of(inputs[i])};
    }
    for (const Op& op : graph_.ops) {
      stop_if_interrupted();
      if (op.kind != Kind::Scalar) within(op.name, [&] { apply(op); });
    }
    std::vector<Value> results;
    for (const ValueId output : graph_.outputs) {
      const Value& type = graph_[output];
      const DType dtype = is_float(type.dtype) ? DType::F64 : type.dtype;
      results.push_back({.dtype = dtype,
                         .shape = type.shape,
                         .dim_order = type.dim_order,
                         .data = encode_elements(dtype, read(output).items)});
    }
    return results;
  }

 private:
  // In memory order.
  Tensor read(ValueId id) const {
    const Value& value = graph_[id];
    if (value.quantization) fail("a tensor is quantized");
    if (tensors_.contains(id)) return tensors_.at(id);
    if (!value.is_tensor() && !sizes_.contains(id)) fail("a number depends on data");
    if (!value.is_tensor()) return number(sizes_.at(id));
    if (!value.is_constant() && value.storage != Storage::External) fail("it reads a state");
    return {value.shape, elements_of(value)};
  }

  void make_literal(Attr& attr, const Op& op) const {
    for (Attr& item : attr.items) make_literal(item, op);
    if (attr.type != Attr::Type::Input) return;
    const ValueId id = op.inputs.at(attr.integer);
    if (graph_[id].is_tensor()) return;
    const double size = read(id).items.at(0);
    attr = is_float(graph_[id].dtype) ? Attr::of_float(attr.name, size)
                                      : Attr::of_int(attr.name, std::llrint(size));
  }

  void apply(const Op& original) {
    if (flow_.has_effects(original) || (original.kind == Kind::Other && !original.is(Aten::Flip)))
      fail("it is not known");
    Op op = original;
    for (Attr& attr : op.attrs) make_literal(attr, original);
    const bool is_logical = op.is_kernel() && op.kind != Kind::View && op.kind != Kind::Join;
    Step step{op};
    for (const ValueId id : op.inputs) {
      if (graph_[id].is_tensor())
        step.operands[id] =
            transposed(read(id), is_logical ? inverse_of(graph_[id].dim_order) : Ints());
    }
    for (const ValueId id : op.outputs) {
      if (graph_[id].dynamic) fail("the size of its result depends on data");
      step.shapes.push_back(is_logical ? graph_[id].logical_shape() : graph_[id].shape);
    }
    std::vector<Tensor> results = op.is_xnnpack()         ? std::vector{result_of_node(step)}
                                  : op.kind == Kind::Join ? std::vector{end_to_end(step)}
                                  : op.kind < Kind::Copy && !op.is(Aten::Flip)
                                      ? results_of_arithmetic(step)
                                      : results_of_movement(step);
    for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
      const ValueId id = op.outputs[slot];
      if (flow_.is_unused(id)) continue;
      if (slot >= results.size()) fail("only its first result is known");
      for (double& item : results[slot].items) item = as_stored(item, graph_[id].dtype, op);
      tensors_[id] = transposed(reshaped(std::move(results[slot]), step.shapes[slot]),
                                is_logical ? graph_[id].dim_order : Ints());
    }
    for (const ValueId id : op.inputs) {
      if (!flow_.is_returned(id) && &graph_.ops[flow_.consumers(id).back()] == &original)
        tensors_.erase(id);
    }
  }

  const Graph& graph_;
  const Dataflow flow_;
  const std::map<ValueId, double>& sizes_;
  std::map<ValueId, Tensor> tensors_;
};

}  // namespace

std::vector<Value> evaluate(const Graph& sized, const std::map<ValueId, double>& sizes,
                            const std::vector<Value>& inputs) {
  try {
    return Evaluation(sized, sizes).run(inputs);
  } catch (const std::out_of_range&) {
    fail("the operands of an op do not fit its result");
  }
}

}  // namespace modelwhy::reference
