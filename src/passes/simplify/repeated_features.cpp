// A summary of a whole input, or a speaker's embedding, is often repeated and joined to the
// features of each point or frame. The layer that follows need multiply that part only once.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastRepeats = 32;

// The one row of which `part` holds copies, if it was made by repeating that.
std::optional<ValueId> repeated_row(const Rewriter& r, ValueId part) {
  const int64_t width = width_of(r[part]);
  for (ValueId value = part;;) {
    if (r[value].elements() == width) return value;
    const Op* op = r.flow().defining_op(value);
    if (op == nullptr || !(is_reshaping(*op) || is_repeating(r.graph(), r.flow(), *op))) return {};
    if (!is_reshaping(*op)) {
      const Ints& to = r[value].shape;
      const Ints from = left_padded(r[op->operand()].shape, to.size(), 1);
      const auto kept = std::mismatch(to.rbegin(), to.rend(), from.rbegin()).first;
      if (element_count({to.rbegin(), kept}) % width != 0) return {};
    }
    value = op->operand();
  }
}

// The join of the layer's channels, if only reshapes lie between, and nothing else reads it.
const Op* join_of_channels(const Rewriter& r, ValueId input) {
  for (ValueId value = input; r.flow().has_one_use(value);) {
    const Op* op = r.flow().defining_op(value);
    if (op == nullptr || width_of(r[value]) != width_of(r[input])) break;
    if (const auto join = as<ConcatOp>(op))
      return join->axis() + 1 == r[value].rank() ? op : nullptr;
    if (!is_reshaping(*op)) break;
    value = op->operand();
  }
  return nullptr;
}

void multiply_once(Rewriter& r, const Op& op) {
  const auto layer = is_pointwise(op) ? Layer::of(r, &op) : std::nullopt;
  const Op* join = layer && !r[layer->input].dynamic ? join_of_channels(r, layer->input) : nullptr;
  if (join == nullptr || r[layer->input].elements() == 0 ||
      r[layer->input].elements() < kLeastRepeats * width_of(r[layer->input]))
    return;
  struct Side {
    std::vector<ValueId> parts;
    Ints columns;
  } once, each;
  for (int64_t column = 0; const ValueId part : join->inputs) {
    const std::optional<ValueId> row =
        r[part].elements() > 0 ? repeated_row(r, part) : std::nullopt;
    Side& side = row ? once : each;
    side.parts.push_back(row.value_or(part));
    for (int64_t i = 0; i < width_of(r[part]); ++i) side.columns.push_back(column++);
  }
  if (std::ssize(once.columns) <= kProductsPerElement || each.columns.empty() ||
      !layer->has_trained_floats(r))
    return;
  require(!r.numerics().needs_every_bit(op.result()), kLastBitsMatter);
  for (ValueId& row : once.parts) row = reshape(r, row, {1, r[row].elements()});
  const ValueId matrix =
      op.kind == Kind::Linear
          ? layer->matrix(r)
          : reshape(r, layer->weight, {width_of(r[op.result()]), width_of(r[layer->input])});
  const auto product = [&](const Side& side, ValueId bias) {
    std::vector inputs = {concat(r, side.parts, r[side.parts[0]].rank() - 1),
                          gather(r, matrix, 1, side.columns), bias};
    std::erase(inputs, kNoValue);
    return node(r, Xnn::FullyConnected, inputs);
  };
  const ValueId varying = reshape(r, product(each, kNoValue), r[op.result()].shape);
  r.replace(clamped_sum(r, {varying, product(once, layer->bias)}, clamp_of(op)));
}

}  // namespace

const Pass kRepeatedFeatures = {
    .info = {.name = "repeated-features",
             .description = "features that are the same in each row multiplied once",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding},
    .body = multiply_once,
    .gains_little = true};

}  // namespace modelwhy::passes
