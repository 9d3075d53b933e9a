#include "rewrite/filters.h"

#include <array>

#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// In the order of Window's members.
using Names = std::array<const char*, 5>;
constexpr std::array<Names, 2> kNames = {
    {{"kernel_height", "subsampling_height", "dilation_height", "padding_top", "padding_bottom"},
     {"kernel_width", "subsampling_width", "dilation_width", "padding_left", "padding_right"}}};

Ints in_a_row(const Phases& phases) {
  Ints taps;
  for (const Ints& phase : phases) taps.insert(taps.end(), phase.begin(), phase.end());
  return taps;
}

// The rewrites size their tables by the node's taps, so those must be backed by stored weights.
bool has_stated_taps(const Value& filter, const Op& node) {
  return filter.rank() == 4 && filter.elements() > 0 &&
         filter.shape[1] == Window::of(node, 1).taps && filter.shape[2] == Window::of(node, 2).taps;
}

}  // namespace

Window Window::of(const Op& node, size_t axis) {
  const auto field = [&](size_t i) { return node.integer(kNames.at(axis - 1)[i]); };
  return {field(0), field(1), field(2), field(3), field(4)};
}

void Window::apply_to(Op& node, size_t axis) const {
  require(before >= 0 && after >= 0);
  const std::array fields = {taps, stride, dilation, before, after};
  for (size_t i = 0; i < fields.size(); ++i)
    node.set(Attr::of_int(kNames.at(axis - 1)[i], fields[i]));
}

std::optional<Layer> float_convolution(const Rewriter& r, const Op& op, std::string_view type) {
  const auto layer = op.type == type ? Layer::of(r, &op) : std::nullopt;
  return layer && is_plain_float(r[layer->weight]) && is_plain_float(r[layer->input]) &&
                 has_stated_taps(r[layer->weight], op)
             ? layer
             : std::nullopt;
}

Op retyped(Op node, std::string_view type) {
  node.type = type;
  node.name = "XNN" + node.type;
  return node;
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
  node.set(Attr::of_int("group_output_channels", channels));
  if (layer.bias == kNoValue) return rebuilt(r, node, {layer.input, filter});
  Ints copies = identity_order(channels);
  for (int64_t& channel : copies) channel %= old[0];
  return rebuilt(r, node, {layer.input, filter, gather(r, layer.bias, 0, copies)});
}

}  // namespace modelwhy::passes
