#include "rewrite/layer.h"

#include <algorithm>

#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {

std::optional<Layer> Layer::of(const Rewriter& r, const Op* op) {
  const auto node = as<LayerOp>(op);
  if (!node) return {};
  const Layer layer{op, node->input(), node->weight(), node->bias()};
  const bool has_plain_bias =
      layer.bias == kNoValue || (r[layer.bias].is_constant() && is_plain_float(r[layer.bias]));
  // With a float input, XNNPACK multiplies the bias by a quantized weight's scale too.
  if (r[layer.weight].quantization && is_plain_float(r[layer.input])) return {};
  return r[layer.weight].is_constant() && has_plain_bias && is_plain_float(r[op->result()])
             ? std::optional(layer)
             : std::nullopt;
}

bool Layer::owns_weight(const Rewriter& r) const {
  constexpr int64_t kSmallBytes = 4096;
  const ValueId stored = LayerOp{*op}.weight();
  return r[stored].bytes() <= kSmallBytes ||
         (r.flow().has_one_use(stored) && !r[stored].marks.is_shared && !r[stored].marks.expanded);
}

bool Layer::has_trained_floats(const Rewriter& r) const {
  return std::ranges::all_of(op->inputs, [&](ValueId input) { return is_plain_f32(r[input]); }) &&
         owns_weight(r) && !has_round_numbers(r[weight]) && !uniform_element(r[weight]);
}

void Layer::add_to_bias(Rewriter& r, ValueId terms) {
  bias = bias == kNoValue ? terms : binary(r, Xnn::Add, bias, terms);
}

ValueId Layer::matrix(Rewriter& r) const {
  const LayerOp node{*op};
  require(op->kind == Kind::Linear && is_plain_float(r[node.weight()]), "its weight is quantized");
  return node.is_weight_transposed() ? swap_axes(r, node.weight(), 0, 1) : node.weight();
}

ValueId Layer::emit(Rewriter& r) const {
  Op node = *op;
  if (op->kind == Kind::Linear && weight != LayerOp{*op}.weight())
    set_weight_transposed(node, false);
  return rebuilt(r, node,
                 bias == kNoValue ? std::vector{input, weight} : std::vector{input, weight, bias});
}

bool is_pointwise(const Op& op) {
  if (!op.is(Xnn::Conv2d)) return op.is(Xnn::FullyConnected);
  const auto is_one_pixel = [&](size_t axis) {
    const Window window = ConvolutionOp{op}.window(axis);
    return window.taps == 1 && window.stride == 1 && window.before == 0 && window.after == 0;
  };
  return ConvolutionOp{op}.groups() == 1 && is_one_pixel(1) && is_one_pixel(2);
}

}  // namespace modelwhy::passes
