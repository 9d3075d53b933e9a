#include "ir/ops/kernels.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace modelwhy::executorch {
namespace {

using enum Kind;

// clang-format off
constexpr Kernel kKernels[] = {
    {"aten::abs.out", Unary, "self", "Abs"},
    {"aten::ceil.out", Unary, "self", "Ceiling"},
    {"aten::clamp.out", Unary, "self min max", "Clamp"},
    {"aten::cos.out", Unary, "self", "Cos"},
    {"aten::elu.out", Unary, "self alpha scale input_scale", "ELU"},
    {"aten::erf.out", Unary, "self"},
    {"aten::exp.out", Unary, "self", "Exp"},
    {"aten::floor.out", Unary, "self", "Floor"},
    {"aten::gelu.out", Unary, "self approximate", "Gelu"},
    {"aten::hardtanh.out", Unary, "self min max", "Clamp"},
    {"aten::leaky_relu.out", Unary, "self negative_slope", "LeakyReLU"},
    {"aten::log.out", Unary, "self", "Log"},
    {"aten::neg.out", Unary, "self", "Negate"},
    {"aten::pow.Tensor_Scalar_out", Unary, "self exponent"},
    {"aten::reciprocal.out", Unary, "self"},
    {"aten::relu.out", Unary, "self", "Clamp"},
    {"aten::rsqrt.out", Unary, "self", "ReciprocalSquareRoot"},
    {"aten::sigmoid.out", Unary, "self", "Sigmoid"},
    {"aten::sin.out", Unary, "self", "Sin"},
    {"aten::sqrt.out", Unary, "self", "SquareRoot"},
    {"aten::tanh.out", Unary, "self", "Tanh"},

    {"aten::add.out", Binary, "self other alpha", "Add"},
    {"aten::add.Scalar_out", Binary, "self other alpha", "Add"},
    {"aten::div.out", Binary, "self other", "Div"},
    {"aten::div.Scalar_out", Binary, "self other", "Div"},
    {"aten::maximum.out", Binary, "self other", "Maximum"},
    {"aten::minimum.out", Binary, "self other", "Minimum"},
    {"aten::mul.out", Binary, "self other", "Multiply"},
    {"aten::mul.Scalar_out", Binary, "self other", "Multiply"},
    {"aten::rsub.Scalar_out", Binary, "other self alpha", "Subtract"},  // operands reversed
    {"aten::sub.out", Binary, "self other alpha", "Subtract"},
    {"aten::sub.Scalar_out", Binary, "self other alpha", "Subtract"},

    {"aten::eq.Scalar_out", Compare, "self other"},
    {"aten::eq.Tensor_out", Compare, "self other"},
    {"aten::ge.Scalar_out", Compare, "self other"},
    {"aten::ge.Tensor_out", Compare, "self other"},
    {"aten::gt.Scalar_out", Compare, "self other"},
    {"aten::gt.Tensor_out", Compare, "self other"},
    {"aten::le.Scalar_out", Compare, "self other"},
    {"aten::le.Tensor_out", Compare, "self other"},
    {"aten::lt.Scalar_out", Compare, "self other"},
    {"aten::lt.Tensor_out", Compare, "self other"},
    {"aten::ne.Scalar_out", Compare, "self other"},
    {"aten::ne.Tensor_out", Compare, "self other"},
    {"aten::bitwise_and.Tensor_out", Compare, "self other"},
    {"aten::logical_and.out", Compare, "self other"},
    {"aten::logical_not.out", Compare, "self"},
    {"aten::logical_or.out", Compare, "self other"},
    {"aten::masked_fill.Scalar_out", Where, "self mask value"},
    {"aten::where.self_out", Where, "condition self other"},

    {"aten::_to_copy.out", Cast, "self"},
    {"dim_order_ops::_to_dim_order_copy.out", Cast, "self"},
    {"quantized_decomposed::dequantize_per_channel.out", Cast, "input"},
    {"quantized_decomposed::dequantize_per_tensor.out", Cast, "input"},
    {"quantized_decomposed::dequantize_per_tensor.Tensor_out", Cast, "input"},
    {"quantized_decomposed::quantize_per_channel.out", Cast, "input"},
    {"quantized_decomposed::quantize_per_tensor.out", Cast, "input"},
    {"quantized_decomposed::quantize_per_tensor.Tensor_out", Cast, "input"},

    {"aten::convolution.out", Convolution,
     "input weight bias stride padding dilation transposed output_padding groups"},
    {"aten::addmm.out", Linear, "bias input weight beta alpha"},
    {"aten::linear.out", Linear, "input weight bias"},
    {"aten::bmm.out", MatMul, "input weight"},
    {"aten::mm.out", MatMul, "input weight"},

    {"aten::_adaptive_avg_pool2d.out", Pool, "self output_size"},
    {"aten::avg_pool2d.out", Pool,
     "self kernel_size stride padding ceil_mode count_include_pad divisor_override"},
    {"aten::max_pool2d_with_indices.out", Pool, "self kernel_size stride padding dilation ceil_mode"},
    {"aten::amax.out", Reduce, "self dim keepdim"},
    {"aten::amin.out", Reduce, "self dim keepdim"},
    {"aten::any.out", Reduce, "self dim keepdim"},
    {"aten::any.dims_out", Reduce, "self dim keepdim"},
    {"aten::argmax.out", Reduce, "self dim keepdim"},
    {"aten::argmin.out", Reduce, "self dim keepdim"},
    {"aten::cumsum.out", Reduce, "self dim"},
    {"aten::max.dim_max", Reduce, "self dim keepdim"},
    {"aten::mean.out", Reduce, "self dim keepdim dtype"},
    {"aten::min.dim_min", Reduce, "self dim keepdim"},
    {"aten::sum.IntList_out", Reduce, "self dim keepdim dtype"},
    {"aten::var.correction_out", Reduce, "self dim correction keepdim"},
    {"aten::_log_softmax.out", Softmax, "self dim"},
    {"aten::_softmax.out", Softmax, "self dim"},
    {"aten::_native_batch_norm_legit.no_stats_out", Norm, "input weight bias training momentum eps"},
    {"aten::_native_batch_norm_legit_no_training.out", Norm,
     "input weight bias mean variance momentum eps"},
    {"aten::native_group_norm.out", Norm, "input weight bias N C HxW groups eps"},
    {"aten::native_layer_norm.out", Norm, "input normalized_shape weight bias eps"},
    {"aten::upsample_bilinear2d.vec_out", Resize, "input output_size align_corners scale_factors"},
    {"aten::upsample_nearest2d.vec_out", Resize, "input output_size scale_factors"},

    {"aten::alias_copy.out", Copy, "self"},
    {"aten::clone.out", Copy, "self"},
    {"aten::copy.out", Copy, "target self"},
    {"aten::copy_", Copy, "target self"},
    {"aten::detach_copy.out", Copy, "self"},
    {"aten::lift_fresh_copy.out", Copy, "self"},
    {"dim_order_ops::_clone_dim_order.out", Copy, "self"},
    {"aten::squeeze_copy.dim_out", Reshape, "self"},
    {"aten::squeeze_copy.dims_out", Reshape, "self"},
    {"aten::unsqueeze_copy.out", Reshape, "self dim"},
    {"aten::view_copy.out", Reshape, "self size"},
    {"aten::permute_copy.out", Transpose, "self dims"},
    {"aten::t_copy.out", Transpose, "self"},
    {"aten::transpose_copy.int_out", Transpose, "self dim0 dim1"},
    {"aten::select_copy.int_out", Slice, "self dim index"},
    {"aten::slice_copy.Tensor_out", Slice, "self dim start end step"},
    {"aten::split_copy.Tensor_out", Slice, "self split_size dim"},
    {"aten::split_with_sizes_copy.out", Slice, "self split_sizes dim"},
    {"aten::unbind_copy.int_out", Slice, "self dim"},
    {"aten::cat.out", Concat, "tensors dim"},
    {"aten::stack.out", Concat, "tensors dim"},
    {"aten::constant_pad_nd.out", Pad, "self pad value"},
    {"aten::reflection_pad1d.out", Pad, "self pad"},
    {"aten::reflection_pad2d.out", Pad, "self pad"},
    {"aten::replication_pad1d.out", Pad, "self pad"},
    {"aten::replication_pad2d.out", Pad, "self pad"},
    {"aten::expand_copy.out", Expand, "self size"},
    {"aten::repeat.out", Expand, "self repeats"},
    {"aten::embedding.out", Gather, "table index"},
    {"aten::gather.out", Gather, "table dim index"},
    {"aten::index.Tensor_out", Gather, "table indices"},
    {"aten::index_select.out", Gather, "table dim index"},
    {"aten::index_put.out", Scatter, "table indices values accumulate"},
    {"aten::index_put_", Scatter, "table indices values accumulate"},
    {"aten::scatter.src_out", Scatter, "table dim index"},
    {"aten::scatter.value_out", Scatter, "table dim index"},
    {"aten::scatter_add.out", Scatter, "table dim index"},
    {"aten::select_scatter.out", Scatter, "self src dim position"},
    {"aten::slice_scatter.out", Scatter, "self src dim start end step"},
    {"executorch_prim::et_copy_index.tensor", Scatter, "self src position"},
    {"aten::arange.out", Fill, "end"},
    {"aten::arange.start_out", Fill, "start end step"},
    {"aten::full.out", Fill, "size value"},
    {"aten::full_like.out", Fill, "self value"},
    {"aten::ones.out", Fill, "size"},
    {"aten::scalar_tensor.out", Fill, "value"},
    {"aten::zeros.out", Fill, "size"},

    {kViewKernel, View, "self size"},
    {"aten::_local_scalar_dense", Scalar, "self"},
    {"aten::sym_numel", Scalar, "self"},
    {"aten::sym_size.int", Scalar, "self dim"},
};
// clang-format on

}  // namespace

const Kernel* find_kernel(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Kernel*> index;
    for (const Kernel& kernel : kKernels) index.emplace(kernel.name, &kernel);
    return index;
  }();
  static constexpr Kernel kScalarArithmetic{"", Scalar};
  const auto found = by_name.find(name);
  if (found != by_name.end()) return found->second;
  return name.starts_with("executorch_prim::") ? &kScalarArithmetic : nullptr;
}

const Kernel* find_kernel_of_type(const std::string& type) {
  static const auto by_type = [] {
    std::unordered_map<std::string, const Kernel*> index;
    for (const Kernel& kernel : kKernels) index.emplace(kernel_type(kernel.name), &kernel);
    return index;
  }();
  const auto found = by_type.find(type);
  return found != by_type.end() ? found->second : nullptr;
}

const Kernel* find_kernel_of_node(std::string_view node) {
  const auto* found = std::ranges::find(kKernels, node, &Kernel::node);
  return found != std::end(kKernels) ? found : nullptr;
}

std::string kernel_type(std::string_view name) {
  if (const size_t scope = name.rfind("::"); scope != std::string_view::npos) {
    name.remove_prefix(scope + 2);
  }
  return std::string(name.substr(0, name.find('.')));
}

bool is_pure_kernel(std::string_view name) {
  // Random draws, and batch norm that updates its running statistics.
  static const std::set<std::string_view> kImpure = {
      "bernoulli", "multinomial", "native_dropout", "normal",   "rand",   "rand_like",
      "randint",   "randn",       "randn_like",     "randperm", "uniform"};
  if (kImpure.contains(kernel_type(name))) return false;
  if (name == "aten::_native_batch_norm_legit.out") return false;
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "aten::", "dim_order_ops::", "executorch_prim::", "quantized_decomposed::"},
      [&](std::string_view scope) { return name.starts_with(scope); });
}

bool is_in_place_kernel(std::string_view name) {
  const std::string type = kernel_type(name);
  return type.ends_with('_') || type == "et_copy_index";
}

bool is_prim_op(std::string_view name) {
  const Kernel* kernel = find_kernel(name);
  return name.starts_with("executorch_prim::") || (kernel != nullptr && kernel->kind == Scalar);
}

bool is_optimized_kernel(const Op& op) {
  static const std::set<std::string_view> kOptimized = {
      "_log_softmax",      "add", "bmm", "div", "elu", "exp", "gelu", "le", "linear", "mm", "mul",
      "native_layer_norm", "sub"};
  return kOptimized.contains(op.type);
}

}  // namespace modelwhy::executorch
