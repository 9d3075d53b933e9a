// Winograd's method computes a tile of neighbouring outputs with fewer multiplications: 6 for 4
// outputs of 3 taps in place of 12, and 36 in place of 144 along both axes. It pays with additions,
// larger weights and some digits. A form is named by its tile: "winograd 4x1" is 4 rows by 1
// column.

#include <fmt/format.h>

#include "passes/choose/tiled_filtering.h"
#include "passes/pass.h"
#include "rewrite/choices.h"

namespace modelwhy::passes {
namespace {

// With fewer channels in or out, the transforms cost more than the products.
constexpr int64_t kLeastChannelsToTile = 8;
constexpr double kMostShareOfProducts = 0.85;
constexpr int64_t kMostProductsInTwoAxes = 6;  // on each, for the error and the number of nodes

using Tilings = std::vector<Tiling>;

std::vector<Tilings> all_tilings() {
  std::vector<Tilings> all;
  for (const size_t axis : {1, 2}) {
    for (const int64_t tile : {2, 3, 4, 5, 6}) all.push_back({{axis, tile}});
  }
  for (const bool is_grouped : {false, true}) {
    for (const auto& [rows, columns] : {std::pair(2, 2), {4, 2}, {3, 3}, {4, 4}})
      all.push_back({{1, rows, is_grouped}, {2, columns}});
  }
  return all;
}

std::optional<Form> form_of(const Rewriter& r, const Filtering& conv, const Tilings& tilings) {
  const bool tiles_rows = conv.window(1).taps > conv.window(1).stride && r.is_fixed(conv.input, 1);
  // Whole rows are cheaper to interleave than pixels.
  if (tilings[0].axis == 2 && tiles_rows && conv.window(1).taps >= conv.window(2).taps) return {};
  Ints tile = {1, 1};
  int inexactness = 0;
  for (const Tiling& tiling : tilings) {
    const Window& window = conv.window(tiling.axis);
    const int64_t products = tiling.products(window);
    if (products == 0 || !r.is_fixed(conv.input, tiling.axis) ||
        (tilings.size() > 1 && products > kMostProductsInTwoAxes))
      return {};
    const double own = tiling.share(window, conv.length(r, tiling.axis));
    if (own > kMostShareOfProducts) return {};
    tile[tiling.axis - 1] = tiling.tile;
    inexactness += static_cast<int>(products - 1) / 2;
  }
  return Form{
      fmt::format("winograd {}x{}{}", tile[0], tile[1], tilings[0].is_grouped ? " grouped" : ""),
      inexactness};
}

ValueId tiled(Rewriter& r, const Filtering& conv, std::span<const Tiling> tilings) {
  if (tilings.empty()) return conv.emit(r);
  return tilings[0].build(
      r, conv, [&](const Filtering& rest) { return tiled(r, rest, tilings.subspan(1)); });
}

void use_winograd(Rewriter& r, const Op& op) {
  auto conv = Filtering::of(r, op);
  if (!conv || std::min(r[conv->filter].shape[3], r[conv->filter].shape[0] / conv->groups) <
                   kLeastChannelsToTile)
    return;
  std::vector<Form> forms;
  std::vector<Tilings> tilings;
  for (const Tilings& candidate : all_tilings()) {
    if (const auto form = form_of(r, *conv, candidate)) {
      forms.push_back(*form);
      tilings.push_back(candidate);
    }
  }
  if (forms.empty()) return;
  require(!has_round_numbers(r[conv->filter]) && !r.numerics().needs_every_bit(op.result()),
          kLastBitsMatter);
  // Each input of a tile reaches all of its outputs, and cancels there only if it is of usual size.
  require(!r.numerics().contents(conv->input).may_hold_filler(), kHoldsFiller);
  require(r.numerics().may_pad_with_zeros(op), kSpreadsNan);
  const auto form = choose(r, {&op}, describe_convolution(op), forms);
  if (!form) return;
  conv->drop_unread(r);
  r.replace(tiled(r, *conv, tilings[*form]));
}

}  // namespace

const Pass kWinograd = {.info = {.name = "winograd",
                                 .description = "convolutions given fewer multiplications",
                                 .phase = Phase::Choose,
                                 .exactness = Exactness::Rounding},
                        .body = use_winograd,
                        .gains_little = true};

}  // namespace modelwhy::passes
