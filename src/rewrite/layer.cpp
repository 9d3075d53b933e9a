#include "rewrite/layer.h"

#include "ir/ops/nodes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {

std::optional<Layer> Layer::of(const Rewriter& r, const Op* op) {
  if (op == nullptr || !op->is_xnnpack() ||
      (op->kind != Kind::Linear && op->kind != Kind::Convolution))
    return {};
  const Layer layer{op, op->inputs[0], op->inputs[1],
                    op->inputs.size() > 2 ? op->inputs[2] : kNoValue};
  const bool has_plain_bias =
      layer.bias == kNoValue || (r[layer.bias].is_constant() && is_plain_float(r[layer.bias]));
  // With a float input, XNNPACK multiplies the bias by a quantized weight's scale too.
  if (r[layer.weight].quantization && is_plain_float(r[layer.input])) return {};
  return r[layer.weight].is_constant() && has_plain_bias && is_plain_float(r[op->outputs[0]])
             ? std::optional(layer)
             : std::nullopt;
}

bool Layer::owns_weight(const Rewriter& r) const {
  constexpr int64_t kSmallBytes = 4096;
  const Value& stored = r[op->inputs[1]];
  return stored.bytes() <= kSmallBytes ||
         (r.flow().has_one_use(op->inputs[1]) && !stored.is_shared && !stored.expanded);
}

ValueId Layer::matrix(Rewriter& r) const {
  require(op->kind == Kind::Linear && is_plain_float(r[op->inputs[1]]));
  return (executorch::flags_of(*op) & executorch::kTransposedWeightFlag) != 0
             ? swap_axes(r, op->inputs[1], 0, 1)
             : op->inputs[1];
}

ValueId Layer::emit(Rewriter& r) const {
  Op node = *op;
  if (op->kind == Kind::Linear && weight != op->inputs[1])
    node.set(Attr::of_int("flags", executorch::flags_of(*op) & ~executorch::kTransposedWeightFlag));
  return rebuilt(r, node,
                 bias == kNoValue ? std::vector{input, weight} : std::vector{input, weight, bias});
}

}  // namespace modelwhy::passes
