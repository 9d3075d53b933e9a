#include "passes/lower/resizing.h"

#include "passes/lower/nearest.h"
#include "passes/lower/runs.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

// Given a factor, PyTorch samples by it rather than by the ratio of the sizes.
void require_exact_factors(const Op& op, const Ints& shape, const Ints& result) {
  const std::vector<double> factors = ResizeKernel{op}.factors();
  for (size_t i = 0; i < factors.size(); ++i) {
    require(
        i < 2 && factors[i] * static_cast<double>(shape[i + 1]) == static_cast<double>(result[i]),
        "its scale factor does not give a whole size");
  }
}

ValueId resized_bilinearly(Rewriter& r, const Op& op, ValueId images, const Ints& result) {
  const Ints s = r[images].shape;
  require_exact_factors(op, s, result);
  // Along an axis that keeps its size, the node reads the next pixel too, with no weight.
  const bool keeps_size = (s[1] > 1 && s[1] == result[0]) || (s[2] > 1 && s[2] == result[1]);
  require(!keeps_size || r.numerics().may_pad_with_zeros(op), kSpreadsNan);
  return node(
      r, Xnn::StaticResizeBilinear2D, {images},
      {Attr::of_int("new_height", result[0]), Attr::of_int("new_width", result[1]),
       Attr::of_int("flags",
                    ResizeKernel{op}.aligns_corners() ? executorch::kAlignCornersFlag : 0)});
}

// Pixels are repeated along an axis where that and a crop give the result, as from 13 to 25 in a
// feature pyramid. Along another they are picked.
ValueId resized_to_nearest(Rewriter& r, const Op& op, ValueId images, const Ints& result) {
  // Picking reads the whole image, a pixel at a time. On a Zen 5 it was 5 times as fast as the
  // kernel for 32 channels, and up to 2.4 times as slow for 1 to 3, or to shrink an image.
  constexpr int64_t kLeastChannels = 16;
  constexpr int64_t kLongestSide = 1 << 16;
  const std::vector<double> factors = ResizeKernel{op}.factors();
  Ints copies = {1, 1};
  for (size_t i = 0; i < 2; ++i) {
    const int64_t size = r[images].shape[i + 1];
    const double factor = i < factors.size()
                              ? factors[i]
                              : static_cast<double>(result[i]) / static_cast<double>(size);
    require(factor > 0 && factor <= kLongestSide, kOddArguments);
    require(result[i] <= kLongestSide, kTooLarge);
    const int64_t times = (result[i] + size - 1) / size;
    if (repeats_evenly(result[i], factor, size, times)) {
      copies[i] = times;
      continue;
    }
    require(result[i] >= size && r[images].shape[3] >= kLeastChannels,
            "it does not repeat each pixel equally often");
    Ints positions;
    for (int64_t place = 0; place < result[i]; ++place)
      positions.push_back(nearest_source(place, factor, size));
    images = picked_by_period(r, images, i + 1, positions);
  }
  const Ints s = r[images].shape;
  const ValueId repeated = broadcast(r, reshape(r, images, {s[0] * s[1], 1, s[2], 1, s[3]}),
                                     {s[0] * s[1], copies[0], s[2], copies[1], s[3]});
  return crop(r, reshape(r, repeated, {s[0], s[1] * copies[0], s[2] * copies[1], s[3]}), Ints(4),
              {s[0], result[0], result[1], s[3]});
}

}  // namespace

ValueId resized(Rewriter& r, const Op& op, ValueId images, const Ints& size) {
  require(!r[images].dynamic && !r[op.result()].dynamic, kSizeVaries);
  return op.is(Aten::UpsampleBilinear2d) ? resized_bilinearly(r, op, images, size)
                                         : resized_to_nearest(r, op, images, size);
}

}  // namespace modelwhy::passes
