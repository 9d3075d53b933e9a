// A gated unit cuts the result of a convolution into parts, which copies it a pixel at a time. A
// convolution for each part, with the ops after it that keep channels apart, copies nothing.

#include <algorithm>
#include <map>
#include <set>

#include "base/divide.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"
#include "rewrite/cuts.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr size_t kMostOpsSplit = 10;
constexpr int64_t kLeastPixelsSplit = 256;  // with fewer, more nodes cost more than the copies
constexpr int64_t kWidestTile = 32;         // of output channels, with AVX-512
constexpr int64_t kElementsPerRowSliced = 32;

bool is_depthwise(const Op& op, int64_t channels) {
  return op.is(Xnn::Conv2d, Xnn::DepthwiseConv2d) && ConvolutionOp{op}.groups() == channels;
}

// From one convolution to `value`, in order. Nothing else reads what they make on the way.
std::vector<const Op*> ops_by_channel(const Rewriter& r, ValueId value) {
  const int64_t channels = width_of(r[value]);
  std::set<const Op*> ops;
  std::vector<const Op*> sources;
  for (std::vector<ValueId> open = {value}; !open.empty();) {
    const ValueId made = open.back();
    open.pop_back();
    const Op* op = r.flow().defining_op(made);
    if (op == nullptr || !is_plain_f32(r[made]) || width_of(r[made]) != channels ||
        r.flow().is_returned(made) || ops.size() > kMostOpsSplit)
      return {};
    if (!ops.insert(op).second) continue;
    if (op->is(Xnn::Conv2d) && ConvolutionOp{*op}.groups() == 1) {
      sources.push_back(op);
    } else if (is_reshaping(*op) || is_depthwise(*op, channels)) {
      open.push_back(op->operand());
    } else if (op->is_xnnpack() && (op->kind == Kind::Unary || op->kind == Kind::Binary)) {
      std::ranges::copy_if(op->inputs, std::back_inserter(open),
                           [&](ValueId input) { return !r[input].is_constant(); });
    } else {
      return {};
    }
  }
  const auto is_inside = [&](OpId reader) { return ops.contains(&r.graph().ops[reader]); };
  const auto is_private = [&](const Op* op) {
    return op->result() == value ||
           std::ranges::all_of(r.flow().consumers(op->result()), is_inside);
  };
  if (sources != std::vector{*ops.begin()} || !std::ranges::all_of(ops, is_private)) return {};
  return {ops.begin(), ops.end()};
}

// Whether all readers cut channels from `value`, and those copies cost more than idle lanes would.
bool is_worth_splitting(const Rewriter& r, ValueId value, const Value& filter) {
  const int64_t terms = filter.elements() / filter.shape[0];
  int64_t taken = 0;
  int64_t saved = 0;
  for (const OpId id : r.flow().consumers(value)) {
    const auto cut = cut_of(r, r.graph().ops[id]);
    if (!cut || cut->axis + 1 != r[value].rank()) return false;
    taken += cut->size;
    saved += kProductsPerElement * (cut->size + kElementsPerRowSliced) -
             terms * (divide_up(cut->size, kWidestTile) * kWidestTile - cut->size);
  }
  return saved > 0 && taken <= width_of(r[value]) &&
         r[value].elements() >= kLeastPixelsSplit * width_of(r[value]);
}

ValueId convolved_part(Rewriter& r, const Op& op, ValueId input, const Cut& cut) {
  auto conv = Filtering::of_any(r, &op);
  require(conv.has_value(), "its weight is shared or narrow, or its batch varies");
  conv->input = input;
  conv->filter = slice(r, conv->filter, 0, cut.start, cut.size);
  if (conv->bias != kNoValue) conv->bias = slice(r, conv->bias, 0, cut.start, cut.size);
  if (conv->groups > 1) conv->groups = cut.size;
  return conv->emit(r);
}

void split_convolution(Rewriter& r, const Op& op) {
  const auto cut = cut_of(r, op);
  if (!cut || cut->axis + 1 != r[op.operand()].rank()) return;
  const std::vector<const Op*> ops = ops_by_channel(r, op.operand());
  if (ops.empty() || !is_worth_splitting(r, op.operand(), r[LayerOp{*ops[0]}.weight()])) return;
  std::map<ValueId, ValueId> parts;
  const auto part_of = [&](ValueId whole) {
    if (parts.contains(whole)) return parts.at(whole);
    const bool is_for_all = width_of(r[whole]) <= 1;
    return is_for_all ? whole : slice(r, whole, r[whole].rank() - 1, cut->start, cut->size);
  };
  for (const Op* step : ops) {
    Ints shape = r[step->result()].shape;
    shape.back() = cut->size;
    ValueId part = kNoValue;
    if (step->kind == Kind::Convolution) {
      part = convolved_part(r, *step, step == ops[0] ? step->operand() : part_of(step->operand()),
                            *cut);
    } else if (is_reshaping(*step)) {
      part = reshape(r, part_of(step->operand()), shape);
    } else {
      std::vector<ValueId> inputs;
      std::ranges::transform(step->inputs, std::back_inserter(inputs), part_of);
      part = rebuilt(r, *step, inputs);
    }
    parts[step->result()] = part;
  }
  r.replace(parts.at(op.operand()));
}

}  // namespace

const Pass kSplitConvolutions = {
    .info = {.name = "split-convolutions",
             .description = "slices of channels made by a convolution of their own",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding},
    .body = split_convolution,
    .gains_little = true};

}  // namespace modelwhy::passes
