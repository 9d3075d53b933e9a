#include "formats/coreml/op_types.h"

#include <array>
#include <unordered_map>

#include "base/text.h"

namespace modelwhy::coreml {
namespace {

struct Group {
  Family family;
  Kind kind;
  std::string_view types;
};

// Every op of coremltools 9.0, and the few NeuralNetwork layers that have no counterpart there.
constexpr auto kGroups = std::to_array<Group>({
    {Family::Conv, Kind::Convolution, "conv conv_quantized conv_transpose"},
    {Family::Linear, Kind::Linear, "linear"},
    {Family::MatMul, Kind::MatMul, "matmul einsum"},
    {Family::Attention, Kind::Other, "scaled_dot_product_attention"},
    {Family::Recurrent, Kind::Other, "lstm gru rnn"},
    {Family::Unary, Kind::Unary,
     "abs activation atan ceil clamped_relu clip cos elementwise elu erf exp exp2 floor gelu "
     "inverse leaky_relu linear_activation log logical_not prelu relu relu6 round rsqrt "
     "scaled_tanh sigmoid sigmoid_hard sign silu sin softplus softplus_parametric softsign sqrt "
     "square tanh threshold thresholded_relu"},
    {Family::RareUnary, Kind::Unary, "acos acosh asin asinh atanh cosh sinh tan"},
    {Family::Binary, Kind::Binary,
     "add average floor_div maximum minimum mod mul pow real_div sub"},
    {Family::Compare, Kind::Compare,
     "equal greater greater_equal less less_equal logical_and logical_or logical_xor not_equal"},
    {Family::Select, Kind::Where, "select"},
    {Family::Cast, Kind::Cast, "cast"},
    {Family::Quantize, Kind::Cast, "quantize dequantize"},
    {Family::Softmax, Kind::Softmax, "softmax"},
    {Family::Norm, Kind::Norm, "batch_norm instance_norm l2_norm layer_norm local_response_norm"},
    {Family::Scan, Kind::Other, "band_part cumsum reverse_sequence"},
    {Family::Pool, Kind::Pool, "avg_pool l2_pool max_pool"},
    {Family::Reduce, Kind::Reduce,
     "dot reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean "
     "reduce_min reduce_prod reduce_sum reduce_sum_square"},
    {Family::ArgReduce, Kind::Reduce, "reduce_argmax reduce_argmin"},
    {Family::Sort, Kind::Other, "argsort topk"},
    {Family::Resize, Kind::Resize,
     "affine crop_resize resample resize resize_bilinear resize_nearest_neighbor "
     "upsample_bilinear upsample_nearest_neighbor"},
    {Family::Reshape, Kind::Reshape, "expand_dims flatten2d identity reshape reshape_like squeeze"},
    {Family::Move, Kind::Transpose,
     "batch_to_space depth_to_space pixel_shuffle pixel_unshuffle reverse space_to_batch "
     "space_to_depth transpose"},
    {Family::Move, Kind::Slice, "crop slice_by_index slice_by_size sliding_windows split"},
    {Family::Move, Kind::Concat, "concat stack"},
    {Family::Move, Kind::Pad, "pad"},
    {Family::Move, Kind::Expand, "broadcast_to tile"},
    {Family::Move, Kind::Scatter, "slice_update"},
    {Family::Gather, Kind::Gather, "gather gather_along_axis gather_nd"},
    {Family::Scatter, Kind::Scatter, "scatter scatter_along_axis scatter_nd"},
    {Family::Fill, Kind::Fill, "fill fill_like"},
    {Family::Random, Kind::Fill,
     "random_bernoulli random_categorical random_normal random_uniform"},
    {Family::Index, Kind::Other, "non_maximum_suppression non_zero one_hot range_1d shape"},
    {Family::State, Kind::Copy, "coreml_update_state read_state write_state"},
    {Family::Control, Kind::Other,
     "classify cond custom_layer list_gather list_length list_read list_scatter list_write "
     "loop_break loop_continue make_list while_loop"},
});

const Group* group_of(std::string_view type) {
  static const auto by_type = [] {
    std::unordered_map<std::string, const Group*> groups;
    for (const Group& group : kGroups) {
      for (const std::string& name : split(group.types, ' ')) groups[name] = &group;
    }
    return groups;
  }();
  const auto found = by_type.find(std::string(type));
  return found == by_type.end() ? nullptr : found->second;
}

}  // namespace

Family family_of(std::string_view type) {
  if (type.starts_with("constexpr_")) return Family::Weight;
  const Group* group = group_of(type);
  return group == nullptr ? Family::Unknown : group->family;
}

Kind kind_of(std::string_view type) {
  const Group* group = group_of(type);
  return group == nullptr ? Kind::Other : group->kind;
}

bool is_plumbing(std::string_view type) {
  return type == "tensor_buffer_to_tensor" || type == "tensor_to_tensor_buffer";
}

std::string_view without_buffer_suffix(std::string_view name) {
  return name.substr(0, name.rfind("_4D454D5F4F5054"));
}

std::string_view without_opset(std::string_view type) {
  return type.substr(type.find('.') + 1);  // npos + 1 is 0
}

}  // namespace modelwhy::coreml
