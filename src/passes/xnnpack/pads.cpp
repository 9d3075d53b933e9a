// A convolution pads for nothing, where a pad before it copies the whole tensor. XNNPACK joins the
// two itself only if no reshape is between them, as there is in every causal filter over time.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// For each axis of `from` that is longer than 1, its place in `to`, if only axes of 1 differ.
std::optional<std::map<size_t, size_t>> long_axes(const Ints& from, const Ints& to) {
  std::map<size_t, size_t> places;
  size_t place = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    while (place < to.size() && to[place] == 1) ++place;
    if (place == to.size() || to[place] != from[axis]) return {};
    places[axis] = place++;
  }
  return places;
}

void pad_in_convolution(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Conv2d, Xnn::DepthwiseConv2d) || executorch::flags_of(op) != 0) return;
  const ValueId padded = behind_reshapes(r.graph(), r.flow(), op.operand());
  const auto pad = as<PadOp>(r.flow().defining_op(padded));
  if (!pad || padded == op.operand() || pad->value() != 0 ||
      !r.flow().is_stable(pad->op.operand()) || !r[pad->op.operand()].same_quantization(r[padded]))
    return;
  require(!r[padded].dynamic, kSizeVaries);
  Ints shape = r[op.operand()].shape;
  const auto places = long_axes(r[padded].shape, shape);
  if (!places || r[pad->op.operand()].elements() == 0) return;
  Op conv = op;
  for (const auto& [axis, place] : *places) {
    const int64_t before = pad->before().at(axis);
    const int64_t after = pad->after().at(axis);
    if (before + after == 0) continue;
    if (place != 1 && place != 2) return;
    Window window = ConvolutionOp{op}.window(place);
    window.before += before;
    window.after += after;
    // Other passes count on each window's seeing some of the input.
    if (std::max(window.before, window.after) > window.dilation * (window.taps - 1)) return;
    ConvolutionOp::set_window(conv, place, window);
    shape[place] -= before + after;
  }
  r.replace(
      rebuilt(r, conv, inputs_with(conv, op.operand(), reshape(r, pad->op.operand(), shape))));
}

}  // namespace

const Pass kPads = {.info = {.name = "pads",
                             .description = "pads left to the convolution after them",
                             .phase = Phase::Target,
                             .exactness = Exactness::Exact,
                             .repairs = "needless-copy"},
                    .body = pad_in_convolution,
                    .keeps_type = true};

}  // namespace modelwhy::passes
