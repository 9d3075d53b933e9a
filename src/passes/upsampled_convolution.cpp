// After nearest upsampling, several taps of a filter read copies of one pixel. Adding those taps
// up beforehand gives a transposed convolution of the small image: for 2x and a 3x3 filter, four
// multiplications for each output in place of nine, and no large tensor in between.

#include "graph/elements.h"
#include "passes/build.h"
#include "passes/layer.h"
#include "passes/layout.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

// The filter grows with the factor, and beyond this by more than the file should.
constexpr int64_t kMostGrowth = 4;

// By how much each of the two spatial axes is repeated, at every size that the input may have.
Ints whole_factors(const Rewriter& r, const Op& upsample) {
  const Ints from = r[upsample.inputs[0]].logical_shape();
  const Ints to = r[upsample.outputs[0]].logical_shape();
  const std::vector<Attr>& stated = upsample.attr("scale_factors").items;
  require(from.size() == 4 && element_count(from) > 0 && upsample.inputs.size() == 1 &&
          (stated.size() == 2 || !r[upsample.inputs[0]].dynamic));
  Ints factors;
  for (size_t i = 0; i < 2; ++i) {
    factors.push_back(to[i + 2] / from[i + 2]);
    require(to[i + 2] == factors[i] * from[i + 2] &&
            (stated.size() != 2 || stated[i].as_number() == static_cast<double>(factors[i])));
  }
  return factors;
}

// Copy `a` of a pixel reaches, through tap `j` of `k`, the output at a + k - 1 - j.
ValueId spread_along(Rewriter& r, ValueId filter, size_t axis, int64_t factor) {
  Ints shape = r[filter].shape;
  const int64_t taps = shape[axis];
  const int64_t inner = strides_of(shape)[axis];
  shape[axis] += factor - 1;
  if (r[filter].data.empty()) return r.add_constant({.shape = shape});
  const std::vector<double> weights = elements_of(r[filter]);
  std::vector<double> sums(element_count(shape));
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const int64_t first = i / inner / taps * shape[axis] + taps - 1 - i / inner % taps;
    for (int64_t copy = 0; copy < factor; ++copy)
      sums[(first + copy) * inner + i % inner] += weights[i];
  }
  return constant(r, DType::F32, shape, sums);
}

}  // namespace

void fuse_upsampling(Rewriter& r, const Op& op) {
  const auto layer = op.type == "Conv2d" ? Layer::of(r, &op) : std::nullopt;
  if (!layer || r[layer->weight].dtype != DType::F32 || op.integer("groups") != 1) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), layer->input);
  const Op* upsample = r.flow().source(moves.base);
  if (upsample == nullptr || upsample->type != "upsample_nearest2d" || !layer->owns_weight(r))
    return;
  const Ints factors = whole_factors(r, *upsample);
  const Ints to_images = {0, 2, 3, 1};
  const Value& large = r[moves.base];
  const Layout logical_layout =
      Layout(large.shape)
          .transposed(large.dim_order.empty() ? identity_order(4) : inverse_of(large.dim_order));
  const auto read = moves.layout(r.graph());
  require(read && read->axes() == logical_layout.transposed(to_images).axes());

  Op fused = op;
  fused.type = "ConvTranspose2d";
  fused.name = "XNNConvTranspose2d";
  ValueId filter = layer->weight;
  const auto fuse_axis = [&](size_t axis, const std::string& name, const char* before,
                             const char* after) {
    const int64_t taps = r[filter].shape[axis];
    require(op.integer("subsampling_" + name) == 1 && op.integer("dilation_" + name) == 1);
    filter = spread_along(r, filter, axis, factors[axis - 1]);
    fused.set(Attr::of_int("kernel_" + name, r[filter].shape[axis]));
    fused.set(Attr::of_int("subsampling_" + name, factors[axis - 1]));
    for (const char* side : {before, after}) {
      require(op.integer(side) < taps);
      fused.set(Attr::of_int(side, taps - 1 - op.integer(side)));
    }
  };
  fuse_axis(1, "height", "padding_top", "padding_bottom");
  fuse_axis(2, "width", "padding_left", "padding_right");
  require(r[filter].elements() <= kMostGrowth * r[layer->weight].elements() &&
          r[filter].elements() < factors[0] * factors[1] * r[layer->weight].elements());

  std::vector<ValueId> inputs = op.inputs;
  inputs[0] = transpose(r, operand(r, *upsample, "input"), to_images);
  inputs[1] = filter;
  r.replace(rebuilt(r, fused, inputs));
}

}  // namespace modelwhy::passes
