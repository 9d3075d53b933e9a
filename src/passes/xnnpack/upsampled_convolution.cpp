// After nearest upsampling, several taps of a filter read copies of one pixel. Adding those taps
// up beforehand gives a transposed convolution of the small image: for 2x and a 3x3 filter, four
// multiplications for each output in place of nine.

#include <bit>

#include "passes/lower/nearest.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/filters.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

constexpr std::string_view kUneven = "the upsampling may not repeat each pixel equally often";
// The filter grows with the factor, and beyond this by more than the file should.
constexpr int64_t kMostGrowth = 4;

// By how much a spatial axis is repeated, at every size that the input may have.
int64_t whole_factor(const Rewriter& r, const Op& upsample, size_t axis) {
  const int64_t from = r[upsample.operand()].logical_shape().at(axis + 1);
  const int64_t to = r[upsample.result()].logical_shape().at(axis + 1);
  const std::vector<double> stated = ResizeKernel{upsample}.factors();
  require(from > 0 && to % from == 0 && upsample.inputs.size() == 1, kUneven);
  const int64_t factor = to / from;
  require(stated.size() == 2 ? stated[axis - 1] == static_cast<double>(factor)
                             : !r[upsample.operand()].dynamic,
          kUneven);
  require(repeats_evenly(to, static_cast<double>(factor), from, factor), kUneven);
  return factor;
}

// Copy `a` of a pixel reaches, through tap `j` of `k`, the output at a + k - 1 - j.
ValueId spread_along(Rewriter& r, ValueId filter, size_t axis, int64_t factor) {
  const int64_t taps = r[filter].shape[axis];
  ValueId sum = kNoValue;
  for (int64_t copy = 0; copy < factor; ++copy) {
    Ints reaching = identity_order(taps + factor - 1);
    for (int64_t& place : reaching) place = copy + taps - 1 - place;
    const ValueId part = gather(r, filter, axis, reaching);
    sum = copy == 0 ? part : binary(r, Xnn::Add, sum, part);
  }
  return sum;
}

void fuse_upsampling(Rewriter& r, const Op& op) {
  const auto layer = float_convolution(r, op, Xnn::Conv2d);
  if (!layer || r[layer->weight].dtype != DType::F32 || ConvolutionOp{op}.groups() != 1) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), layer->input);
  const Op* upsample = r.flow().defining_op(moves.base);
  if (upsample == nullptr || !upsample->is(Aten::UpsampleNearest2d) || !layer->owns_weight(r))
    return;
  const Ints to_images = {0, 2, 3, 1};
  const Value& large = r[moves.base];
  const Ints to_logical = large.dim_order.empty() ? identity_order(4) : inverse_of(large.dim_order);
  const auto read = moves.layout(r.graph());
  require(
      read && large.rank() == 4 &&
          read->axes() == Layout(large.shape).transposed(permuted(to_logical, to_images)).axes(),
      "the image is rearranged after it is upsampled");
  // Otherwise the result could not become a sub-pixel convolution, and would be slower.
  require(std::popcount(r.varying(layer->input) & 7U) <= 1, kSizeVaries);

  Op fused = ConvolutionOp{op}.retyped(Xnn::ConvTranspose2d);
  ValueId filter = layer->weight;
  int64_t copies = 1;
  for (const size_t axis : {1, 2}) {
    const Window old = ConvolutionOp{op}.window(axis);
    const int64_t factor = whole_factor(r, *upsample, axis);
    require(old.stride == 1 && old.dilation == 1 && factor <= kMostGrowth * old.taps,
            "its filter has a stride or dilation, or is short for the factor");
    set_window(
        fused, axis,
        {old.taps + factor - 1, factor, 1, old.taps - 1 - old.before, old.taps - 1 - old.after});
    filter = spread_along(r, filter, axis, factor);
    copies *= factor;
  }
  require(r[filter].elements() <= kMostGrowth * r[layer->weight].elements(), kTooLarge);
  require(r[filter].elements() < copies * r[layer->weight].elements(), kNoGain);

  r.replace(
      Layer{&fused, transpose(r, logical(r, upsample->operand()), to_images), filter, layer->bias}
          .emit(r));
}

}  // namespace

const Pass kUpsampling = {
    .info = {.name = "upsampling",
             .description = "upsamplings fused with the convolution after them",
             .phase = Phase::Target,
             .exactness = Exactness::Rounding,
             .repairs = "slow-node"},
    .body = fuse_upsampling,
    .keeps_type = true};

}  // namespace modelwhy::passes
