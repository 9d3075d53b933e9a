#include "rewrite/filters.h"

#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

Ints in_a_row(const Phases& phases) {
  Ints taps;
  for (const Ints& phase : phases) taps.insert(taps.end(), phase.begin(), phase.end());
  return taps;
}

// The rewrites size their tables by the node's taps, so those must be backed by stored weights.
bool has_stated_taps(const Value& filter, const Op& node) {
  return filter.rank() == 4 && filter.elements() > 0 &&
         filter.shape[1] == ConvolutionOp{node}.window(1).taps &&
         filter.shape[2] == ConvolutionOp{node}.window(2).taps;
}

}  // namespace

void set_window(Op& node, size_t axis, const Window& window) {
  require(window.before >= 0 && window.after >= 0, "the new filter would need a negative padding");
  ConvolutionOp::set_window(node, axis, window);
}

std::optional<Layer> float_convolution(const Rewriter& r, const Op& op, Xnn type) {
  const auto layer = op.is(type) ? Layer::of(r, &op) : std::nullopt;
  return layer && is_plain_float(r[layer->weight]) && is_plain_float(r[layer->input]) &&
                 has_stated_taps(r[layer->weight], op)
             ? layer
             : std::nullopt;
}

Phases one_phase(int64_t taps) { return {identity_order(taps)}; }

ValueId convolve_in_phases(Rewriter& r, const Layer& layer, Op node, const Phases& rows,
                           const Phases& columns) {
  const Ints old = r[layer.weight].shape;
  const Ints split = {
      old[0], std::ssize(rows), std::ssize(rows[0]), std::ssize(columns), std::ssize(columns[0]),
      old[3]};
  const int64_t channels = old[0] * split[1] * split[3];
  const ValueId taps = gather(r, gather(r, layer.weight, 1, in_a_row(rows)), 2, in_a_row(columns));
  const ValueId filter = reshape(r, transpose(r, reshape(r, taps, split), {1, 3, 0, 2, 4, 5}),
                                 {channels, split[2], split[4], old[3]});
  ConvolutionOp::set_output_channels(node, channels);
  if (layer.bias == kNoValue) return rebuilt(r, node, {layer.input, filter});
  Ints copies = identity_order(channels);
  for (int64_t& channel : copies) channel %= old[0];
  return rebuilt(r, node, {layer.input, filter, gather(r, layer.bias, 0, copies)});
}

}  // namespace modelwhy::passes
