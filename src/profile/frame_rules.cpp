// Names are matched as lower-case words between underscores, so "at::native::LayerNormKernelImpl"
// is "_at_native_layer_norm_kernel_impl_". A pattern is any of its space-separated parts: "_mul_"
// is a whole word, "gemv" is part of one, and "^_py_" starts the name.

#include "profile/frame_rules.h"

#include <algorithm>
#include <cctype>

namespace modelwhy {
namespace {

using enum Activity;

std::string words_of(std::string_view name) {
  std::string words = "^_";
  unsigned char last = 0;
  for (const unsigned char c : name) {
    const bool is_letter = std::isalnum(c) != 0;
    const bool starts_word = std::isupper(c) != 0 && std::islower(last) != 0;
    if ((!is_letter || starts_word) && words.back() != '_') words += '_';
    if (is_letter) words += static_cast<char>(std::tolower(c));
    last = c;
  }
  return words.back() == '_' ? words : words + '_';
}

bool matches(std::string_view words, std::string_view pattern) {
  while (!pattern.empty()) {
    const size_t end = std::min(pattern.find(' '), pattern.size());
    if (words.find(pattern.substr(0, end)) != std::string_view::npos) return true;
    pattern.remove_prefix(std::min(end + 1, pattern.size()));
  }
  return false;
}

constexpr std::string_view kAnywhere = "^";
constexpr std::string_view kMicrokernels = "^_xnn_ ^_kai_ ^_pytorch_q8 ^_pytorch_qnnp";
constexpr std::string_view kBlas =
    "^_mkl_ _dnnl_ _eigen_ _fbgemm_ _arm_gemm_ _arm_compute_ _ruy_ _mlas_ ^_bli_ ^_jit_ ^_cblas_ "
    "gemm";
constexpr std::string_view kOperators =
    "_at_native_ _torch_executor_ _executorch_cpublas_ _torchao_ _dnnl_ ^_jit_ _mlas_ ^_bnns "
    "^_v_dsp_";

struct FramePattern {
  std::string_view scope;  // both must match
  std::string_view pattern;
  Role role;
  Activity activity;
};

// The first that matches decides.
constexpr FramePattern kRules[] = {
    {kAnywhere,
     "_futex _cond_wait _cond_timedwait _cond_clockwait _condition_variable_wait nanosleep_ "
     "_usleep_ _lll_lock_wait _sem_wait _pthread_join _epoll_wait _psynch_ _ulock_wait "
     "_py_thread_acquire_lock _take_gil_",
     Role::Blocked, Waiting},
    {kAnywhere,
     "^_gomp_ ^_kmp ^_pthreadpool_ ^_thread_parallelize_ ^_thread_main_ ^_wait_for_new_command "
     "^_wait_worker_threads ^_wait_on_num_ ^_do_spin_ ^_do_wait_ ^_cpu_relax_ _sched_yield_ "
     "^_swtch_pri ^_blas_thread_server ^_exec_blas _thread_pool_worker_loop _spin_pause",
     Role::Pool, Waiting},
    {kAnywhere, "_memcpy _memmove _memset _bzero _platform_mem", Role::Kernel, Copy},
    {kAnywhere,
     "_malloc _calloc _realloc ^_free_ ^_cfree _int_free _libc_free _memalign _operator_new "
     "_operator_delete _alloc_cpu _mkl_serv_",
     Role::Framework, Overhead},

    // XNNPACK and KleidiAI. A tile of one row, as in xnn_f32_gemm_minmax_ukernel_1x16__avx, is
    // chosen when there is one row to multiply.
    {kMicrokernels, "^_xnn_create_ ^_xnn_reshape_ ^_xnn_setup_ ^_xnn_define_ ^_xnn_delete_",
     Role::Framework, Overhead},
    {kMicrokernels, "_pack _transpose _copy_ _pad_ _fill_ _zip_ _slice_ _indirection_",
     Role::Kernel, Copy},
    {kMicrokernels, "igemm dwconv _conv_ _conv2d_ _imatmul_ q8conv", Role::Kernel, Convolution},
    {"_gemm_ _matmul_", "_ukernel_1x _1x4_ _1x8_ _1x4x _1x8x _1x16vl _1x4vl _1x2vl", Role::Kernel,
     MatrixVector},
    {kMicrokernels, "gemm _matmul_ _spmm_ _ppmm_", Role::Kernel, MatrixMatrix},
    {kMicrokernels, "_rsum _rdsum _rmax _rmin _rdmax _rdmin _radd pool softmax _reduce",
     Role::Kernel, Reduction},
    {kMicrokernels, "_ukernel_ _elementwise_ _univector_ _convert_", Role::Kernel, Elementwise},

    // MKL, OpenBLAS, BLIS, oneDNN and Eigen
    {kBlas, "copy _pack _reorder _itcopy _transpose", Role::Kernel, Copy},
    {kAnywhere, "gemv _matrix_vector_product", Role::Kernel, MatrixVector},
    {kAnywhere, "^_sdot ^_ddot _cblas_sdot _blas_sdot _xsdot _dot_with_fp32", Role::Helper,
     MatrixVector},
    {kOperators, "im2col col2im _unfolded2d_copy", Role::Kernel, Copy},
    {kOperators, "_conv_ conv1d conv2d conv3d convolution _deconv", Role::Kernel, Convolution},
    {kAnywhere, "gemm _gebp_ _matrix_matrix_product", Role::Kernel, MatrixMatrix},

    // The operators of ExecuTorch and ATen
    {"_torch_executor_", "_check_ _resize_ _target_size_ _tensor_impl_ _tensors_ _is_valid_",
     Role::Framework, Overhead},
    {"_torch_executor_",
     "_elementwise_ _ufunc_ _apply_unary_ _apply_binary_ _load_and_convert_ "
     "_convert_and_store_ _broadcast_ _linearize_ _delinearize_",
     Role::Helper, Elementwise},
    {kOperators, "_mv_ _addmv_ _dot_", Role::Kernel, MatrixVector},
    {kOperators,
     "_mm_ _bmm_ _addmm_ _baddbmm_ matmul _mat_mul_ _linear_ _inner_product_ _attention_ _sdpa_",
     Role::Kernel, MatrixMatrix},
    {kOperators,
     "_sum_ _mean_ _var_ _prod_ _amax_ _amin_ _argmax_ _argmin_ _reduce_ _reduction_ softmax "
     "_soft_max_ _layer_norm_ _group_norm_ _rms_norm_ _moments_ _pool _cumsum_ _topk_ _any_ "
     "_max_out_ _min_out_ _choose_qparams_",
     Role::Kernel, Reduction},
    {kOperators,
     "_copy_ _clone_ _cat_ _stack_ _embedding_ _index_ _gather_ _scatter_ _repeat_ _pad _fill_ "
     "_full_ _zeros_ _flip_ _roll_ _pixel_ _contiguous_ _update_cache_",
     Role::Kernel, Copy},
    {kOperators,
     "_add_ _sub_ _rsub_ _mul_ _div_ _neg_ _abs_ _exp_ _log_ _pow_ _sqrt_ _rsqrt_ _sin_ _cos_ "
     "_erf_ _tanh_ _sigmoid_ _relu_ _gelu_ _elu_ _silu_ _glu_ _softplus_ _hardtanh_ _hardswish_ "
     "_clamp_ _threshold_ _where_ _eq_ _ne_ _le_ _lt_ _ge_ _gt_ _maximum_ _minimum_ _logical_ "
     "_bitwise_ _reciprocal_ _round_ _floor_ _batch_norm_ quantize_ _upsample_ _eltwise_",
     Role::Kernel, Elementwise},
    {kAnywhere,
     "_at_vec_ _executorch_vec_ _vectorized_loop _basic_loop ^_sleef_ ^_mkl_vml_ ^_expf ^_logf "
     "^_tanhf ^_powf ^_erff ^_sinf ^_cosf ^_expm1f ^_exp_ ^_pow_ _ieee754_",
     Role::Helper, Elementwise},
    // These stand between a kernel and its loop.
    {kAnywhere,
     "_for_each_ _function_ref_ _parallel_for_ _invoke_parallel_ _thread_pool_run_ "
     "_function_handler_ _dispatch_stub_",
     Role::Helper, Overhead},

    {kAnywhere,
     "^_py_ ^_pyobject ^_pybind11_ ^_cfunction_ _vectorcall ^_slot_tp_ _dealloc_ ^_pymalloc "
     "^_unicode _dict_ ^_gc_ ^_thpvariable ^_at_ ^_c10_ ^_torch_ ^_executorch_ ^_xnn_ ^_art_ "
     "_tls_get_addr ^_dl_ _clock_gettime",
     Role::Framework, Overhead},
};

// For frames without a symbol, by the name of their library.
constexpr FramePattern kLibraryRules[] = {
    {kAnywhere, "^_libgomp ^_libomp ^_libiomp threadpool", Role::Pool, Waiting},
    {kAnywhere, "^_python ^_libpython ^_libtorch_python ^_libc10_ ^_libexecutorch_so_ ^_ld_ vdso",
     Role::Framework, Overhead},
    {kAnywhere, "^_libm_ ^_libsleef", Role::Helper, Elementwise},
};

FrameFacts first_match(std::span<const FramePattern> rules, std::string_view words) {
  for (const FramePattern& rule : rules) {
    if (matches(words, rule.scope) && matches(words, rule.pattern))
      return {rule.role, rule.activity};
  }
  return {};
}

// What any optimizing compiler inlines. PyTorch keeps its tensors' accessors out of line.
bool is_accessor(std::string_view name) {
  constexpr std::string_view kAccessors[] = {"operator[]",
                                             "size",
                                             "data",
                                             "begin",
                                             "end",
                                             "numel",
                                             "dim",
                                             "data_ptr",
                                             "const_data_ptr",
                                             "mutable_data_ptr",
                                             "forward",
                                             "move",
                                             "min",
                                             "max",
                                             "unsafeGetTensorImpl"};
  const size_t colons = name.rfind("::");
  if (colons == std::string_view::npos) return false;
  const std::string_view owner = name.substr(0, colons);
  const bool is_plain_holder = owner == "std" || owner == "std::vector" || owner == "std::array" ||
                               owner.ends_with("ArrayRef") || owner.ends_with("::Span") ||
                               owner.find("etensor::Tensor") != std::string_view::npos;
  return is_plain_holder && std::ranges::count(kAccessors, name.substr(colons + 2)) > 0;
}

// The kernels of ExecuTorch's optimized.yaml, under their portable names.
constexpr std::string_view kHaveOptimizedTwins =
    "_native_add_out_ _native_add_scalar_out_ _native_sub_out_ _native_sub_scalar_out_ "
    "_native_mul_out_ _native_mul_scalar_out_ _native_div_scalar_out_ _native_le_ "
    "_native_where_out_ _native_exp_out_ _native_gelu_out_ _native_elu_out_ _native_mm_out_ "
    "_native_bmm_out_ _native_log_softmax_out_ _native_native_layer_norm_out_ _native_div_out_ "
    "_native_sum_dim_out_";

// Rarer microkernels are scalar in a good build too.
constexpr std::string_view kAlwaysVectorized =
    "gemm dwconv _vadd _vsub _vmul _vclamp _vsigmoid _maxpool _rsum _rmax _raddstore";

}  // namespace

FrameFacts facts_of(const Frame& frame) {
  if (frame.symbol.empty()) return first_match(kLibraryRules, words_of(frame.library));
  const std::string name = frame.short_name();
  // A Python function does its work in native code that its name says nothing of.
  if (frame.is_python()) return {Role::Framework};
  if (is_accessor(name)) return {Role::Helper, Overhead, false, false, false, !frame.is_inlined};

  const std::string words = words_of(name);
  FrameFacts facts = first_match(kRules, words);
  // A loop on a worker thread has no kernel above it, but names one in its template arguments.
  if (facts.role == Role::Helper || words.starts_with("^_std_")) {
    const FrameFacts inner = first_match(kRules, words_of(frame.symbol));
    if (inner.role == Role::Kernel) facts = inner;
  }
  if (facts.role == Role::Unknown) {
    const FrameFacts library = first_match(kLibraryRules, words_of(frame.library));
    if (library.role != Role::Pool) facts = library;
  }
  facts.is_scalar_microkernel = words.starts_with("^_xnn_") && facts.activity != Copy &&
                                matches(words, "_scalar_") && matches(words, kAlwaysVectorized);
  if (words.starts_with("^_torch_executor_")) {
    facts.is_optimized_kernel =
        matches(words, "_native_opt_") || frame.library.find("optimized") != std::string::npos;
    facts.is_portable_kernel = matches(words, kHaveOptimizedTwins) && !matches(words, "_out_mode_");
  }
  return facts;
}

}  // namespace modelwhy
