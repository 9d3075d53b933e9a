// The facts are those of backends/vulkan/op_registry.py.

#include "backends/vulkan/support.h"

#include <map>
#include <string>

#include "base/text.h"

namespace modelwhy::vulkan {
namespace {

constexpr unsigned kNumbers = kFloats | kInts;
constexpr unsigned kPlain = kNumbers | kBools;
constexpr unsigned kAllTypes = kPlain | kOtherTypes;

struct Family {
  Support support;
  std::string_view kernels;
};

// Without their scopes.
constexpr Family kFamilies[] = {
    {{kFloats},
     "abs.out cos.out exp.out gelu.out hardshrink.out hardswish.out hardtanh.out leaky_relu.out "
     "log10.out neg.out relu.out round.out rsqrt.out sigmoid.out sin.out sqrt.out tanh.out "
     "_log_softmax.out _softmax.out addmm.out bmm.out linear.out mm.out native_layer_norm.out "
     "pixel_shuffle.out where.self_out embedding.out"},
    {{kFloats, kAnyRank},
     "mul.Scalar_out pow.Tensor_Scalar_out amax.out amin.out mean.out sum.IntList_out argmax.out "
     "argmin.out unfold_copy.out"},
    {{kFloats, kNeedsTexture},
     "avg_pool2d.out max_pool2d_with_indices.out convolution.out grid_sampler_2d.out "
     "_native_batch_norm_legit_no_training.out"},
    {{kFloats, kNeedsTexture | kFixedShape},
     "native_group_norm.out upsample_bilinear2d.vec_out upsample_nearest2d.vec_out"},
    {{kNumbers}, "arange.start_out cat.out clamp.out index.Tensor_out scalar_tensor.out"},
    {{kNumbers, kAnyRank},
     "add.out div.out div.out_mode minimum.out mul.out pow.Tensor_Tensor_out sub.out "
     "eq.Scalar_out ge.Scalar_out gt.Scalar_out le.Scalar_out lt.Scalar_out ne.Scalar_out "
     "eq.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out lt.Tensor_out"},
    {{kBools, kAnyRank},
     "any.out bitwise_and.Tensor_out bitwise_not.out bitwise_or.Tensor_out logical_and.out "
     "logical_not.out logical_or.out"},
    {{kPlain},
     "_to_copy.out constant_pad_nd.out full.out full_like.out ones.out ones_like.out zeros.out "
     "zeros_like.out"},
    {{kPlain, kAnyRank},
     "_clone_dim_order.out _to_dim_order_copy.out alias_copy.out clone.out expand_copy.out "
     "gather.out permute_copy.out select_copy.int_out slice_copy.Tensor_out "
     "split_with_sizes_copy.out squeeze_copy.dims_out unsqueeze_copy.out view_copy.out"},
    {{kPlain, kFixedShape}, "repeat.out"},
    {{kPlain, kNeedsTexture}, "index_select.out"},
    {{kPlain, kNeedsTexture | kFixedShape}, "flip.out t_copy.out"},
    {{kAllTypes},
     "copy.out choose_qparams.Tensor_out choose_qparams_per_token_asymmetric.out "
     "dequantize_per_channel.out dequantize_per_token.out quantize_per_channel.out "
     "quantize_per_token.out embedding_4bit.dtype_out custom_sdpa.out sdpa_with_kv_cache.out "
     "update_cache.out"},
    {{kAllTypes, kAnyRank | kFixedShape},
     "dequantize_per_tensor.out dequantize_per_tensor.Tensor_out quantize_per_tensor.out "
     "quantize_per_tensor.Tensor_out"},
};

}  // namespace

unsigned set_of(DType dtype) {
  if (dtype == DType::F16 || dtype == DType::F32) return kFloats;
  if (dtype == DType::I32 || dtype == DType::I64) return kInts;
  if (dtype == DType::Bool) return kBools;
  return dtype == DType::I8 || dtype == DType::U8 || dtype == DType::F64 ? kOtherTypes : 0;
}

const Support* support_for(std::string_view kernel) {
  static const auto by_name = [] {
    std::map<std::string, Support, std::less<>> index;
    for (const Family& family : kFamilies) {
      for (const std::string& name : split(family.kernels, ' ')) index[name] = family.support;
    }
    return index;
  }();
  const auto found = by_name.find(kernel.substr(kernel.rfind(':') + 1));
  return found != by_name.end() ? &found->second : nullptr;
}

std::string_view other_form_of(std::string_view type) {
  static const std::map<std::string_view, std::string_view> kForms = {
      {"cumsum", "Write `x.cumsum(-1)` as `x @ ones.triu()`, with the matrix in a buffer."},
      {"elu", "Write `elu(x)` as `torch.where(x > 0, x, x.exp() - 1)`."},
      {"erf", "Write a GELU that is written with `erf` as `F.gelu`."},
      {"index_put",
       "Update a cache with `cache.copy_(torch.where(is_position, new, cache))`, and give the "
       "partitioner `{\"alias_buffer_mutations\": True}`."},
      {"log", "Write `x.log()` as `x.log10() * math.log(10)`."},
      {"max", "Use `amax`, with `keepdim=True`, in place of `max` if the indices are not needed."},
      {"maximum", "Write `torch.maximum(a, b)` as `-torch.minimum(-a, -b)`."},
      {"min", "Use `amin`, with `keepdim=True`, in place of `min` if the indices are not needed."},
      {"reciprocal", "Write `1 / x` as `torch.ones_like(x) / x`."},
      {"var", "Write a variance with `mean`, one axis at a time and with `keepdim=True`."}};
  const auto found = kForms.find(type);
  return found != kForms.end() ? found->second : "";
}

}  // namespace modelwhy::vulkan
