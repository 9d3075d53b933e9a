// The kernels that compute. Those that the reader knows to be elementwise need no row here.

#include <algorithm>
#include <cmath>

#include "analysis/op_rules.h"
#include "base/divide.h"
#include "base/error.h"

namespace modelwhy::analysis {
namespace {

Shapes convolved(Operands& in) {
  Ints shape = in.shape(0);
  const Ints filter = in.shape(1);
  if (filter.size() < 3 || filter.size() != shape.size()) return bounds_only(in);
  const size_t axes = shape.size() - 2;
  const Ints stride = in.integers(3, axes, 1);
  const Ints padding = in.integers(4, axes);
  const Ints dilation = in.integers(5, axes, 1);
  const bool is_transposed = in.integer(6) != 0;
  const Ints extra = in.integers(7, axes);
  const int64_t grouped = element_count({filter[1], in.integer(8)});
  require_equal(shape[1], is_transposed ? filter[0] : grouped);
  shape[1] = is_transposed ? grouped : filter[0];
  for (size_t i = 0; i < axes; ++i) {
    const int64_t overhang = (filter[i + 2] - 1) * dilation[i] + 1 - 2 * padding[i];
    int64_t& size = shape[i + 2];
    size = is_transposed ? (size - 1) * stride[i] + overhang + extra[i]
                         : divide_down(size - overhang, stride[i]) + 1;
    if (size < 1) fail("its window does not fit");
  }
  return {shape};
}

Shapes pooled(Operands& in) {
  const bool dilates = in.op().type != "avg_pool2d";
  Ints shape = in.shape(0);
  const Ints window = in.integers(1, 2);
  const Ints stride = in.integers(2).empty() ? window : in.integers(2, 2);
  const Ints padding = in.integers(3, 2);
  const Ints dilation = dilates ? in.integers(4, 2, 1) : Ints{1, 1};
  const bool rounds_up = in.integer(dilates ? 5 : 4) != 0;
  for (const size_t i : {0, 1}) {
    int64_t& size = shape[shape.size() - 2 + i];
    const int64_t room = size + 2 * padding[i] - (window[i] - 1) * dilation[i] - 1;
    int64_t steps = rounds_up ? divide_up(room, stride[i]) : divide_down(room, stride[i]);
    // No window starts in the padding at the end.
    if (rounds_up && steps * stride[i] >= size + padding[i]) --steps;
    size = steps + 1;
    if (size < 1) fail("its window does not fit");
  }
  return {in.op().outputs.size(), shape};
}

// The last axes get stated sizes, or are scaled.
Shapes resampled(Operands& in) {
  Ints shape = in.shape(0);
  Ints sizes = in.integers(1);
  const auto scales = std::ranges::find(in.op().attrs, Attr::Type::FloatList, &Attr::type);
  if (sizes.empty() && scales != in.op().attrs.end()) {
    for (const Attr& scale : scales->items) {
      const int64_t size = shape[shape.size() - scales->items.size() + sizes.size()];
      sizes.push_back(as_size(std::floor(static_cast<double>(size) * scale.real)));
    }
  }
  if (sizes.empty()) return bounds_only(in);
  for (size_t i = 0; i < sizes.size(); ++i) shape[shape.size() - sizes.size() + i] = sizes[i];
  return {shape};
}

Shapes sampled_on_grid(Operands& in) {
  const Ints image = in.shape(0);
  const Ints grid = in.shape(1);
  require_equal(grid[0], image[0]);
  return {{image[0], image[1], grid[1], grid[2]}};
}

Ints leading_axes(Ints shape, size_t dropped) {
  shape.resize(shape.size() - std::min(dropped, shape.size()));
  return shape;
}

Shapes pairing_rows(const Ints& a, const Ints& b, size_t shared_from_end) {
  require_equal(a.back(), b[b.size() - shared_from_end]);
  Ints shape = broadcast_shape(leading_axes(a, 2), leading_axes(b, 2));
  shape.insert(shape.end(), {a[a.size() - 2], b[b.size() - 3 + shared_from_end]});
  return {shape};
}

template <size_t kFirst>
Shapes multiplied(Operands& in) {
  return pairing_rows(in.shape(kFirst), in.shape(kFirst + 1), 2);
}

Shapes distances(Operands& in) { return pairing_rows(in.shape(0), in.shape(1), 1); }

Shapes distances_within(Operands& in) {
  const int64_t rows = in.shape(0).front();
  return {{rows * (rows - 1) / 2}};
}

// The weight may be packed, so the width is the result's.
Shapes projected(Operands& in) {
  Ints shape = in.shape(0);
  require_equal(shape.back(), in.bound_of(in.tensor(0)).back());
  shape.back() = in.result_bound().back();
  return {shape};
}

// The overloads differ in where `keepdim` stands, and the result's rank tells it.
Shapes reduced(Operands& in) {
  const size_t rank = in.result_bound().size();
  if (rank == 0) return {};
  Ints shape = in.shape(0);
  const Ints dims = in.integers(1);
  const int64_t left = rank == shape.size() ? 1 : -1;
  for (const int64_t dim : dims.empty() ? identity_order(shape.size()) : dims)
    shape[axis_of(shape, dim)] = left;
  std::erase(shape, -1);
  return {in.op().outputs.size(), shape};
}

Shapes ranked(Operands& in) {
  Ints shape = in.shape(0);
  int64_t& size = shape[axis_of(shape, in.integer(2))];
  if (in.integer(1) > size) fail("takes the top {}", in.integer(1));
  size = in.integer(1);
  return {shape, shape};
}

Shapes layer_normalized(Operands& in) {
  const Ints shape = in.shape(0);
  const Ints normalized = in.integers(1);
  Ints statistics = shape;
  for (size_t i = 0; i < normalized.size(); ++i)
    require_equal(std::exchange(statistics[shape.size() - normalized.size() + i], 1),
                  normalized[i]);
  return {shape, statistics, statistics};
}

Shapes group_normalized(Operands& in) {
  const Ints shape = in.shape(0);
  require_equal(shape[1], in.integer(4));
  const Ints statistics = {shape[0], in.integer(6)};
  return {shape, statistics, statistics};
}

Shapes batch_normalized(Operands& in) {
  const Ints shape = in.shape(0);
  for (const ValueId input : in.op().inputs) {
    if (in.graph()[input].rank() == 1) require_equal(shape[1], in.shape_of(input)[0]);
  }
  Shapes shapes = {shape};
  // The statistics are empty unless it computes them.
  for (size_t i = 1; i < in.op().outputs.size(); ++i)
    shapes.push_back({std::min(shape[1], element_count(in.bound_of(in.op().outputs[i])))});
  return shapes;
}

Shapes scales_by_token(Operands& in) {
  Ints shape = in.shape(0);
  shape.back() = 1;
  return {shape, shape};
}

Shapes gated(Operands& in) {
  Ints shape = in.shape(0);
  shape[axis_of(shape, in.integer(1))] /= 2;
  return {shape};
}

Shapes fourier_transformed(Operands& in) {
  Ints shape = in.shape(0);
  int64_t& size = shape[axis_of(shape, in.integers(1).back())];
  if (in.op().type == "_fft_c2r") {
    size = in.integer(3);
  } else if (in.integer(3) != 0) {
    size = size / 2 + 1;  // one-sided
  }
  return {shape};
}

constexpr OpRule kArithmeticRules[] = {
    {"_conj_physical acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_left_shift "
     "bitwise_not bitwise_or bitwise_right_shift bitwise_xor clamp cosh div expm1 floor_divide "
     "fmod hardsigmoid hardswish isinf isnan log10 log1p log2 logical_xor logit pow remainder "
     "round sign silu sinh tan trunc",
     broadcast_all},
    {"_log_softmax _softmax bucketize cummax cummin cumsum custom_quantized_sdpa custom_sdpa "
     "dequantize_per_token fast_hadamard_transform native_dropout quantize_per_token "
     "sdpa_with_kv_cache sort",
     like_first},
    {"convolution", convolved},
    {"avg_pool2d max_pool2d max_pool2d_with_indices", pooled},
    {"_adaptive_avg_pool2d _upsample_bicubic2d_aa _upsample_bilinear2d_aa upsample_bilinear2d "
     "upsample_nearest2d",
     resampled},
    {"grid_sampler_2d", sampled_on_grid},
    {"bmm mixed_mm mm", multiplied<0>},
    {"addmm", multiplied<1>},
    {"linear mixed_linear", projected},
    {"_cdist_forward", distances},
    {"_pdist_forward", distances_within},
    {"amax amin any argmax argmin max mean min prod sum var var_mean", reduced},
    {"topk", ranked},
    {"native_layer_norm", layer_normalized},
    {"native_group_norm", group_normalized},
    {"_native_batch_norm_legit _native_batch_norm_legit_no_training", batch_normalized},
    {"choose_qparams_per_token_asymmetric", scales_by_token},
    {"glu", gated},
    {"_fft_c2r _fft_r2c", fourier_transformed},
};

}  // namespace

std::span<const OpRule> arithmetic_rules() { return kArithmeticRules; }

}  // namespace modelwhy::analysis
