// Convolutions of one input whose results are added are one convolution, with the sum of their
// filters. Networks such as RepVGG and MobileOne are trained with such branches, and are often
// exported before anyone has merged them. The input itself counts as a branch.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"
#include "rewrite/facts/match.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLargestDiagonal = 1 << 22;

// For each tap of `wide`, the tap of `narrow` that reads the same pixel, or -1. Nothing unless all
// of those are among them, at any size of the input.
std::optional<Ints> taps_within(const Window& narrow, const Window& wide) {
  const auto reach_after = [](const Window& w) { return (w.taps - 1) * w.dilation - w.before; };
  if (narrow.stride != wide.stride ||
      reach_after(narrow) - narrow.after != reach_after(wide) - wide.after)
    return {};
  Ints taps(wide.taps, -1);
  for (int64_t tap = 0; tap < narrow.taps; ++tap) {
    const int64_t offset = tap * narrow.dilation - narrow.before + wide.before;
    if (offset < 0 || offset % wide.dilation != 0 || offset / wide.dilation >= wide.taps) return {};
    taps[offset / wide.dilation] = tap;
  }
  return taps;
}

// What a term of the sum does to the input of `layer`, if it is a filter of that.
std::optional<Filtering> branch_beside(Rewriter& r, const Op& layer, ValueId term) {
  const ValueId input = layer.operand();
  const ValueId base = behind_reshapes(r.graph(), r.flow(), term);
  if (base != behind_reshapes(r.graph(), r.flow(), input)) {
    const auto conv = Filtering::of_any(r, r.flow().defining_op(base));
    return conv && conv->input == input && !conv->clamp && r[base].same_type(r[layer.result()])
               ? conv
               : std::nullopt;
  }
  if (!r[input].same_type(r[layer.result()])) return {};
  const int64_t channels = r[input].shape[3];
  const ValueId ones =
      constant(r, DType::F32, {channels, 1, 1, 1}, std::vector<double>(channels, 1));
  return Filtering{.input = input, .filter = ones, .groups = channels};
}

// A depthwise filter as one with so many channels in each group.
ValueId on_the_diagonal(Rewriter& r, ValueId filter, int64_t width) {
  const int64_t channels = r[filter].shape[0];
  require(channels * width <= kLargestDiagonal, kTooLarge);
  std::vector<double> diagonal(channels * width);
  for (int64_t i = 0; i < channels; ++i) diagonal[i * width + i % width] = 1;
  return binary(r, Xnn::Multiply, filter,
                constant(r, DType::F32, {channels, 1, 1, width}, diagonal));
}

// Adds `sign` times `branch` to `conv`, if that needs no larger filter.
bool take_in(Rewriter& r, Filtering& conv, const Filtering& branch, double sign) {
  const auto rows = taps_within(branch.window(1), conv.window(1));
  const auto columns = taps_within(branch.window(2), conv.window(2));
  const Ints shape = r[branch.filter].shape;
  const bool is_depthwise = branch.groups == shape[0] && shape[3] == 1;
  if (!rows || !columns || (branch.groups != conv.groups && !is_depthwise)) return false;
  // Its one large weight would leave the others few steps.
  if (r.options().narrows_later && is_depthwise && shape[1] * shape[2] == 1) return false;
  ValueId filter = multiply(r, branch.filter, sign);
  if (branch.groups != conv.groups) filter = on_the_diagonal(r, filter, r[conv.filter].shape[3]);
  conv.filter =
      binary(r, Xnn::Add, conv.filter, gather(r, gather(r, filter, 1, *rows), 2, *columns));
  if (branch.bias == kNoValue) return true;
  const ValueId bias = multiply(r, branch.bias, sign);
  conv.bias = conv.bias == kNoValue ? bias : binary(r, Xnn::Add, conv.bias, bias);
  return true;
}

void merge_branches(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Add, Xnn::Subtract) || !is_plain_float(r[op.result()])) return;
  const BinaryOp sum{op};
  if (!r[sum.lhs()].same_type(r[sum.rhs()]) || r.varying(sum.lhs()) != r.varying(sum.rhs())) return;
  for (const auto& [own, other] : sum.both_ways()) {
    // A 1-D convolution's result is reshaped.
    const Chain moves = Chain::behind(r.graph(), r.flow(), own);
    const Op* layer = r.flow().defining_op(moves.base);
    if (!moves.is_private(r.flow()) ||
        std::ranges::count(moves.ops, Kind::Transpose, &Op::kind) > 0 ||
        (op.is(Xnn::Subtract) && own == sum.rhs()))
      continue;
    auto conv = Filtering::of_any(r, layer);
    if (!conv || conv->clamp) continue;
    const auto branch = branch_beside(r, *layer, other);
    if (!branch || has_round_numbers(r[conv->filter]) ||
        !take_in(r, *conv, *branch, op.is(Xnn::Add) ? 1 : -1))
      continue;
    require(!r.numerics().needs_every_bit(op.result()), kLastBitsMatter);
    require(!r.numerics().contents(conv->input).may_hold_filler(), kHoldsFiller);
    conv->clamp = clamp_of(op);
    return r.replace(moves.replay(r, conv->emit(r)));
  }
}

}  // namespace

const Pass kBranches = {.info = {.name = "branches",
                                 .description = "parallel convolutions merged into one",
                                 .phase = Phase::Simplify,
                                 .exactness = Exactness::Rounding},
                        .body = merge_branches,
                        .gains_little = true};

}  // namespace modelwhy::passes
