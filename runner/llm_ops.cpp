// Stand-ins for ExecuTorch's ops for attention over a cache, whose library needs PyTorch. They take
// fp32 tensors of [batch, tokens or slots, heads, channels].

#include "llm_ops.h"

#include <executorch/runtime/kernel/kernel_includes.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

// The wheel exports this but leaves out its header. Matrices lie by column, as in BLAS.
namespace executorch::cpublas {
// NOLINTNEXTLINE(misc-use-internal-linkage,*-enum-size)
enum class TransposeType { NoTranspose, Transpose };
void gemm(TransposeType transa, TransposeType transb, int64_t m, int64_t n, int64_t k, float alpha,
          const float* a, int64_t lda, const float* b, int64_t ldb, float beta, float* c,
          int64_t ldc);
}  // namespace executorch::cpublas

namespace runner {
namespace {

using executorch::aten::Tensor;
using executorch::cpublas::TransposeType;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::KernelRuntimeContext;
using Stack = executorch::runtime::Span<EValue*>;

bool has_floats(const EValue* value, ssize_t rank) {
  return value->isTensor() && value->toTensor().dim() == rank &&
         value->toTensor().scalar_type() == executorch::aten::ScalarType::Float &&
         executorch::runtime::tensor_is_default_dim_order(value->toTensor());
}

// (values, cache, start, out)
void update_cache(KernelRuntimeContext& context, Stack stack) {
  if (stack.size() < 4 || !has_floats(stack[0], 4) || !has_floats(stack[1], 4) ||
      !stack[2]->isInt())
    return context.fail(Error::InvalidArgument);
  const Tensor values = stack[0]->toTensor();
  const Tensor cache = stack[1]->toTensor();
  const int64_t start = stack[2]->toInt();
  if (values.size(0) != cache.size(0) || values.size(2) != cache.size(2) ||
      values.size(3) != cache.size(3) || start < 0 || start > cache.size(1) - values.size(1))
    return context.fail(Error::InvalidArgument);
  const int64_t row = cache.size(2) * cache.size(3);
  for (int64_t batch = 0; batch < cache.size(0); ++batch) {
    std::copy_n(values.const_data_ptr<float>() + batch * values.size(1) * row, values.size(1) * row,
                cache.mutable_data_ptr<float>() + (batch * cache.size(1) + start) * row);
  }
}

// Of the first `shown` scores. The others become 0, as do all if the mask hides them all.
void softmax(float* scores, int64_t shown, int64_t slots) {
  const float largest = *std::max_element(scores, scores + shown);
  if (largest == -INFINITY) shown = 0;
  float sum = 0;
  for (int64_t i = 0; i < shown; ++i) sum += scores[i] = std::exp(scores[i] - largest);
  for (int64_t i = 0; i < slots; ++i) scores[i] = i < shown ? scores[i] / sum : 0;
}

struct Attention {
  Tensor queries;
  Tensor keys;
  Tensor values;
  Tensor out;
  const float* mask = nullptr;  // [tokens, slots]
  int64_t start = 0;
  int64_t slots = 0;  // that are read
  bool is_causal = false;
  float scale = 1;

  void attend(int64_t batch, int64_t head) const {
    const int64_t tokens = queries.size(1);
    const int64_t channels = queries.size(3);
    const int64_t query_row = queries.size(2) * channels;
    const int64_t cache_row = keys.size(2) * channels;
    const int64_t query = batch * tokens * query_row + head * channels;
    const int64_t cache =
        batch * keys.size(1) * cache_row + head / (query_row / cache_row) * channels;
    std::vector<float> scores(tokens * slots);
    if (mask != nullptr) std::copy_n(mask, scores.size(), scores.data());
    gemm(TransposeType::Transpose, TransposeType::NoTranspose, slots, tokens, channels, scale,
         keys.const_data_ptr<float>() + cache, cache_row, queries.const_data_ptr<float>() + query,
         query_row, 1, scores.data(), slots);
    for (int64_t token = 0; token < tokens; ++token)
      softmax(&scores[token * slots], is_causal ? start + token + 1 : slots, slots);
    gemm(TransposeType::NoTranspose, TransposeType::NoTranspose, channels, tokens, slots, 1,
         values.const_data_ptr<float>() + cache, cache_row, scores.data(), slots, 0,
         out.mutable_data_ptr<float>() + query, query_row);
  }

  bool has_fitting_sizes() const {
    return keys.sizes() == values.sizes() && keys.numel() > 0 && queries.size(0) == keys.size(0) &&
           queries.size(3) == keys.size(3) && queries.size(2) % keys.size(2) == 0 && start >= 0 &&
           start <= keys.size(1) - queries.size(1);
  }
};

// (queries, keys, values, start, mask, dropout, is_causal, scale, out)
void custom_sdpa(KernelRuntimeContext& context, Stack stack) {
  if (stack.size() < 9 || !has_floats(stack[0], 4) || !has_floats(stack[1], 4) ||
      !has_floats(stack[2], 4) || !stack[3]->isInt() || !stack[6]->isBool() ||
      !has_floats(stack[8], 4))
    return context.fail(Error::InvalidArgument);
  Attention attention{stack[0]->toTensor(), stack[1]->toTensor(), stack[2]->toTensor(),
                      stack[8]->toTensor()};
  const Tensor& queries = attention.queries;
  attention.start = stack[3]->toInt();
  attention.is_causal = stack[6]->toBool();
  attention.scale = static_cast<float>(stack[7]->isDouble() ? stack[7]->toDouble()
                                                            : 1 / std::sqrt(queries.size(3)));
  if (!attention.has_fitting_sizes() || resize_tensor(attention.out, queries.sizes()) != Error::Ok)
    return context.fail(Error::InvalidArgument);
  attention.slots = stack[4]->isNone() ? attention.start + queries.size(1) : attention.keys.size(1);
  if (!stack[4]->isNone()) {
    if (attention.is_causal || !has_floats(stack[4], 2) ||
        stack[4]->toTensor().size(0) != queries.size(1) ||
        stack[4]->toTensor().size(1) != attention.slots)
      return context.fail(Error::InvalidArgument);
    attention.mask = stack[4]->toTensor().const_data_ptr<float>();
  }
  if (queries.numel() == 0) return;
  const int64_t heads = queries.size(2);
  executorch::extension::parallel_for(0, queries.size(0) * heads, 1,
                                      [&](int64_t first, int64_t end) {
                                        for (int64_t i = first; i < end; ++i)
                                          attention.attend(i / heads, i % heads);
                                      });
}

}  // namespace

void register_llm_ops() {
  using executorch::runtime::Kernel;
  static const Kernel kKernels[] = {Kernel("llama::update_cache.out", update_cache),
                                    Kernel("llama::custom_sdpa.out", custom_sdpa)};
  std::ignore = executorch::runtime::register_kernels({kKernels, std::size(kKernels)});
}

}  // namespace runner
