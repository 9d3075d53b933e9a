// ExecuTorch's kernels: KERNEL(code, name, kind, leading arguments, further fields of OpDef).
// A .pte gives arguments by position only, so these are in the order of the kernel's schema.

KERNEL(Abs, "aten::abs.out", Unary, "self", .function = Xnn::Abs)
KERNEL(Ceil, "aten::ceil.out", Unary, "self", .function = Xnn::Ceiling)
KERNEL(Clamp, "aten::clamp.out", Unary, "self min max", .function = Xnn::Clamp)
KERNEL(Cos, "aten::cos.out", Unary, "self", .function = Xnn::Cos)
KERNEL(Elu, "aten::elu.out", Unary, "self alpha scale input_scale", .function = Xnn::ELU)
KERNEL(Erf, "aten::erf.out", Unary, "self", .traits = kBounded)
KERNEL(Exp, "aten::exp.out", Unary, "self", .function = Xnn::Exp)
KERNEL(Floor, "aten::floor.out", Unary, "self", .function = Xnn::Floor)
KERNEL(Gelu, "aten::gelu.out", Unary, "self approximate", .function = Xnn::Gelu)
KERNEL(Hardtanh, "aten::hardtanh.out", Unary, "self min max", .function = Xnn::Clamp)
KERNEL(LeakyRelu, "aten::leaky_relu.out", Unary, "self negative_slope", .function = Xnn::LeakyReLU)
KERNEL(Log, "aten::log.out", Unary, "self", .function = Xnn::Log)
KERNEL(Neg, "aten::neg.out", Unary, "self", .function = Xnn::Negate)
KERNEL(Pow, "aten::pow.Tensor_Scalar_out", Unary, "self exponent")
KERNEL(Reciprocal, "aten::reciprocal.out", Unary, "self", .traits = kExact | kMagnifies)
KERNEL(Relu, "aten::relu.out", Unary, "self", .function = Xnn::Clamp)
KERNEL(Rsqrt, "aten::rsqrt.out", Unary, "self", .function = Xnn::ReciprocalSquareRoot)
KERNEL(Sigmoid, "aten::sigmoid.out", Unary, "self", .function = Xnn::Sigmoid)
KERNEL(Sin, "aten::sin.out", Unary, "self", .function = Xnn::Sin)
KERNEL(Sqrt, "aten::sqrt.out", Unary, "self", .function = Xnn::SquareRoot)
KERNEL(Tanh, "aten::tanh.out", Unary, "self", .function = Xnn::Tanh)

KERNEL(Add, "aten::add.out", Binary, "self other alpha", .also = "aten::add.Scalar_out",
       .function = Xnn::Add)
KERNEL(Div, "aten::div.out", Binary, "self other", .also = "aten::div.Scalar_out",
       .function = Xnn::Div)
KERNEL(Maximum, "aten::maximum.out", Binary, "self other", .function = Xnn::Maximum)
KERNEL(Minimum, "aten::minimum.out", Binary, "self other", .function = Xnn::Minimum)
KERNEL(Mul, "aten::mul.out", Binary, "self other", .also = "aten::mul.Scalar_out",
       .function = Xnn::Multiply)
// Its operands are reversed.
KERNEL(Rsub, "aten::rsub.Scalar_out", Binary, "other self alpha", .function = Xnn::Subtract)
KERNEL(Sub, "aten::sub.out", Binary, "self other alpha", .also = "aten::sub.Scalar_out",
       .function = Xnn::Subtract)

KERNEL(Eq, "aten::eq.Scalar_out", Compare, "self other", .also = "aten::eq.Tensor_out")
KERNEL(Ge, "aten::ge.Scalar_out", Compare, "self other", .also = "aten::ge.Tensor_out")
KERNEL(Gt, "aten::gt.Scalar_out", Compare, "self other", .also = "aten::gt.Tensor_out")
KERNEL(Le, "aten::le.Scalar_out", Compare, "self other", .also = "aten::le.Tensor_out")
KERNEL(Lt, "aten::lt.Scalar_out", Compare, "self other", .also = "aten::lt.Tensor_out")
KERNEL(Ne, "aten::ne.Scalar_out", Compare, "self other", .also = "aten::ne.Tensor_out")
KERNEL(BitwiseAnd, "aten::bitwise_and.Tensor_out", Compare, "self other")
KERNEL(LogicalAnd, "aten::logical_and.out", Compare, "self other")
KERNEL(LogicalNot, "aten::logical_not.out", Compare, "self")
KERNEL(LogicalOr, "aten::logical_or.out", Compare, "self other")

KERNEL(MaskedFill, "aten::masked_fill.Scalar_out", Where, "self mask value")
KERNEL(Where, "aten::where.self_out", Where, "condition self other")

KERNEL(ToCopy, "aten::_to_copy.out", Cast, "self")
KERNEL(ToDimOrderCopy, "dim_order_ops::_to_dim_order_copy.out", Cast, "self")
KERNEL(DequantizePerChannel, "quantized_decomposed::dequantize_per_channel.out", Cast, "input",
       .traits = kDequantizes)
KERNEL(DequantizePerTensor, "quantized_decomposed::dequantize_per_tensor.out", Cast,
       "input scale zero_point low high",
       .also = "quantized_decomposed::dequantize_per_tensor.Tensor_out", .traits = kDequantizes)
KERNEL(DequantizePerToken, "quantized_decomposed::dequantize_per_token.out", Cast,
       "input scale zero_point low high", .traits = kDequantizes)
KERNEL(QuantizePerToken, "quantized_decomposed::quantize_per_token.out", Cast,
       "input scale zero_point low high", .traits = kQuantizes)
KERNEL(QuantizePerChannel, "quantized_decomposed::quantize_per_channel.out", Cast, "input",
       .traits = kQuantizes)
KERNEL(QuantizePerTensor, "quantized_decomposed::quantize_per_tensor.out", Cast,
       "input scale zero_point low high",
       .also = "quantized_decomposed::quantize_per_tensor.Tensor_out", .traits = kQuantizes)

KERNEL(Convolution, "aten::convolution.out", Convolution,
       "input weight bias stride padding dilation transposed output_padding groups")

KERNEL(Addmm, "aten::addmm.out", Linear, "bias input weight beta alpha")
KERNEL(Linear, "aten::linear.out", Linear, "input weight bias")

KERNEL(Bmm, "aten::bmm.out", MatMul, "input weight")
KERNEL(Mm, "aten::mm.out", MatMul, "input weight")

KERNEL(AdaptiveAvgPool2d, "aten::_adaptive_avg_pool2d.out", Pool, "self output_size")
KERNEL(AvgPool2d, "aten::avg_pool2d.out", Pool,
       "self kernel_size stride padding ceil_mode count_include_pad divisor_override")
KERNEL(MaxPool2d, "aten::max_pool2d_with_indices.out", Pool,
       "self kernel_size stride padding dilation ceil_mode")

KERNEL(Amax, "aten::amax.out", Reduce, "self dim keepdim")
KERNEL(Amin, "aten::amin.out", Reduce, "self dim keepdim")
KERNEL(Any, "aten::any.out", Reduce, "self dim keepdim", .also = "aten::any.dims_out")
KERNEL(Argmax, "aten::argmax.out", Reduce, "self dim keepdim")
KERNEL(Argmin, "aten::argmin.out", Reduce, "self dim keepdim")
KERNEL(Cumsum, "aten::cumsum.out", Reduce, "self dim")
KERNEL(Max, "aten::max.dim_max", Reduce, "self dim keepdim")
KERNEL(Mean, "aten::mean.out", Reduce, "self dim keepdim dtype")
KERNEL(Min, "aten::min.dim_min", Reduce, "self dim keepdim")
KERNEL(Sum, "aten::sum.IntList_out", Reduce, "self dim keepdim dtype")
KERNEL(Var, "aten::var.correction_out", Reduce, "self dim correction keepdim")

KERNEL(LogSoftmax, "aten::_log_softmax.out", Softmax, "self dim")
KERNEL(Softmax, "aten::_softmax.out", Softmax, "self dim")

KERNEL(BatchNormOfBatch, "aten::_native_batch_norm_legit.no_stats_out", Norm,
       "input weight bias training momentum eps")
KERNEL(BatchNorm, "aten::_native_batch_norm_legit_no_training.out", Norm,
       "input weight bias mean variance momentum eps")
KERNEL(GroupNorm, "aten::native_group_norm.out", Norm, "input weight bias N C HxW groups eps")
KERNEL(LayerNorm, "aten::native_layer_norm.out", Norm, "input normalized_shape weight bias eps")

KERNEL(UpsampleBilinear2d, "aten::upsample_bilinear2d.vec_out", Resize,
       "input output_size align_corners scale_factors")
KERNEL(UpsampleNearest2d, "aten::upsample_nearest2d.vec_out", Resize,
       "input output_size scale_factors")

KERNEL(AliasCopy, "aten::alias_copy.out", Copy, "self")
KERNEL(Clone, "aten::clone.out", Copy, "self")
KERNEL(Copy, "aten::copy.out", Copy, "target self")
KERNEL(CopyInPlace, "aten::copy_", Copy, "target self")
KERNEL(DetachCopy, "aten::detach_copy.out", Copy, "self")
KERNEL(LiftFreshCopy, "aten::lift_fresh_copy.out", Copy, "self")
KERNEL(CloneDimOrder, "dim_order_ops::_clone_dim_order.out", Copy, "self")

KERNEL(SqueezeCopy, "aten::squeeze_copy.dim_out", Reshape, "self",
       .also = "aten::squeeze_copy.dims_out")
KERNEL(UnsqueezeCopy, "aten::unsqueeze_copy.out", Reshape, "self dim")
KERNEL(ViewCopy, "aten::view_copy.out", Reshape, "self size")

KERNEL(PermuteCopy, "aten::permute_copy.out", Transpose, "self dims")
KERNEL(TCopy, "aten::t_copy.out", Transpose, "self")
KERNEL(TransposeCopy, "aten::transpose_copy.int_out", Transpose, "self dim0 dim1")

KERNEL(SelectCopy, "aten::select_copy.int_out", Slice, "self dim index")
KERNEL(SliceCopy, "aten::slice_copy.Tensor_out", Slice, "self dim start end step")
KERNEL(SplitCopy, "aten::split_copy.Tensor_out", Slice, "self split_size dim")
KERNEL(SplitWithSizesCopy, "aten::split_with_sizes_copy.out", Slice, "self split_sizes dim")
KERNEL(UnbindCopy, "aten::unbind_copy.int_out", Slice, "self dim")

KERNEL(Cat, "aten::cat.out", Concat, "tensors dim")
KERNEL(Stack, "aten::stack.out", Concat, "tensors dim")

KERNEL(ConstantPadNd, "aten::constant_pad_nd.out", Pad, "self pad value")
KERNEL(ReflectionPad1d, "aten::reflection_pad1d.out", Pad, "self pad")
KERNEL(ReflectionPad2d, "aten::reflection_pad2d.out", Pad, "self pad")
KERNEL(ReplicationPad1d, "aten::replication_pad1d.out", Pad, "self pad")
KERNEL(ReplicationPad2d, "aten::replication_pad2d.out", Pad, "self pad")

KERNEL(ExpandCopy, "aten::expand_copy.out", Expand, "self size")
KERNEL(Repeat, "aten::repeat.out", Expand, "self repeats")

KERNEL(Embedding, "aten::embedding.out", Gather, "table index")
KERNEL(Gather, "aten::gather.out", Gather, "table dim index")
KERNEL(Index, "aten::index.Tensor_out", Gather, "table indices")
KERNEL(IndexSelect, "aten::index_select.out", Gather, "table dim index")

KERNEL(IndexPut, "aten::index_put.out", Scatter, "table indices values accumulate")
KERNEL(IndexPutInPlace, "aten::index_put_", Scatter, "table indices values accumulate")
KERNEL(Scatter, "aten::scatter.src_out", Scatter, "table dim index",
       .also = "aten::scatter.value_out")
KERNEL(ScatterAdd, "aten::scatter_add.out", Scatter, "table dim index")
KERNEL(SelectScatter, "aten::select_scatter.out", Scatter, "self src dim position")
KERNEL(SliceScatter, "aten::slice_scatter.out", Scatter, "self src dim start end step")
KERNEL(EtCopyIndex, "executorch_prim::et_copy_index.tensor", Scatter, "self src position")

KERNEL(Arange, "aten::arange.out", Fill, "end")
KERNEL(ArangeFrom, "aten::arange.start_out", Fill, "start end step")
KERNEL(Full, "aten::full.out", Fill, "size value")
KERNEL(FullLike, "aten::full_like.out", Fill, "self value")
KERNEL(Ones, "aten::ones.out", Fill, "size")
KERNEL(ScalarTensor, "aten::scalar_tensor.out", Fill, "value")
KERNEL(Zeros, "aten::zeros.out", Fill, "size")

KERNEL(EtView, "executorch_prim::et_view.default", View, "self size")

KERNEL(LocalScalarDense, "aten::_local_scalar_dense", Scalar, "self")
KERNEL(SymNumel, "aten::sym_numel", Scalar, "self", .traits = kReadsOnlySizes)
KERNEL(SymSize, "aten::sym_size.int", Scalar, "self dim", .traits = kReadsOnlySizes)

KERNEL(Flip, "aten::flip.out", Other, "self dims")

// Known only by their traits. These names are patterns for the type of any other kernel.
KERNEL(PowOfTensors, "pow", Other, "", .traits = kMagnifies)
KERNEL(OtherMagnifier, "log2", Other, "", .also = "log10 xlogy logit atan2", .traits = kMagnifies)
KERNEL(OtherRounding, "div", Other, "", .also = "round trunc sign floor_divide remainder fmod",
       .traits = kRounds)
KERNEL(Log1p, "log1p", Other, "")
KERNEL(IsNan, "isnan", Other, "", .also = "isinf")
KERNEL(GridSampler, "grid_sampler_*", Other, "")
KERNEL(Prod, "*prod", Other, "")
KERNEL(ChooseQParams, "choose_qparams", Other, "", .also = "choose_qparams_per_token_asymmetric")
KERNEL(OtherQuantize, "quantize_*", Other, "", .traits = kQuantizes)
KERNEL(OtherDequantize, "dequantize_*", Other, "", .traits = kDequantizes)
KERNEL(OtherQuantized, "*quant*", Other, "")
