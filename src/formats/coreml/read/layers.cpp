// The layers are defined in NeuralNetwork.proto of coremltools.

#include "formats/coreml/read/layers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

void set(Layer& layer, std::string name, const Ints& values) {
  layer.op.set(Attr::of_ints(std::move(name), values));
}

Ints input_shape(const Layer& layer, size_t index = 0) {
  return shape_of(layer.graph[layer.inputs.at(index)]);
}

// An empty list in the file stands for the schema's default.
Ints pair_or(const Layer& layer, const std::string& field, int64_t fallback) {
  Ints values = layer.parameters.ints(field);
  values.resize(2, fallback);
  return values;
}

// For the layers whose parameters are named like kernelDepth, kernelHeight and kernelWidth.
Ints triple(const Layer& layer, const std::string& prefix) {
  return {layer.parameters.integer(prefix + "Depth"), layer.parameters.integer(prefix + "Height"),
          layer.parameters.integer(prefix + "Width")};
}

void choose_type(Layer& layer, const std::string& field, std::string_view types) {
  layer.op.type = split(types, ' ').at(layer.parameters.integer(field));
}

// Gives the weight stored in `field` its shape, and passes it as the argument `name`.
void shape_weight(Layer& layer, const std::string& field, const std::string& name,
                  const Ints& shape) {
  const auto stored = std::ranges::find(layer.op.attrs, field, &Attr::name);
  require_possible(shape);
  if (stored == layer.op.attrs.end()) {
    pass(layer.op, name,
         {layer.graph.add({.dtype = DType::F16, .shape = shape, .storage = Storage::Constant})});
    return;
  }
  stored->name = name;
  layer.graph[layer.op.inputs.at(stored->integer)].shape = shape;
}

Ints edges_of(const Fields& borders) {
  Ints edges;
  for (const Fields& edge : borders.children("borderAmounts")) {
    edges = joined(edges, {edge.integer("startEdgeSize"), edge.integer("endEdgeSize")});
  }
  edges.resize(4, 0);
  return edges;
}

void set_padding(Layer& layer, bool is_same, const Ints& pads) {
  layer.op.set(Attr::of_text("pad_type", is_same ? "same" : "custom"));
  set(layer, "pad", pads);
}

void set_window_2d(Layer& layer) {
  const Fields& p = layer.parameters;
  set(layer, "strides", pair_or(layer, "stride", 1));
  set_padding(layer, p.has("same"), edges_of(p.child("valid").child("paddingAmounts")));
}

void set_window_3d(Layer& layer) {
  enum : uint8_t { Custom, Valid, Same };
  const int64_t padding = layer.parameters.integer("paddingType");
  Ints pads;
  for (const std::string side : {"Front", "Back", "Top", "Bottom", "Left", "Right"}) {
    pads.push_back(padding == Custom ? layer.parameters.integer("customPadding" + side) : 0);
  }
  set(layer, "strides", triple(layer, "stride"));
  set_padding(layer, padding == Same, pads);
}

void set_filter(Layer& layer, int64_t inputs_per_group, const Ints& kernel) {
  const Fields& p = layer.parameters;
  const int64_t groups = std::max<int64_t>(p.integer("nGroups"), 1);
  const int64_t outputs = p.integer("outputChannels");
  set(layer, "groups", {groups});
  Ints channels = {outputs, inputs_per_group};
  if (p.has("isDeconvolution")) {
    layer.op.type = "conv_transpose";
    channels = {inputs_per_group, outputs / groups};
    if (p.has("outputShape")) set(layer, "output_shape", p.ints("outputShape"));
  }
  if (!Node(layer.graph, layer.op).is_computed("weight")) {
    shape_weight(layer, "weights", "weight", joined(channels, kernel));
  }
}

void convolution(Layer& layer) {
  const Ints kernel = pair_or(layer, "kernelSize", 3);
  set_window_2d(layer);
  set(layer, "kernel_sizes", kernel);
  set(layer, "dilations", pair_or(layer, "dilationFactor", 1));
  set_filter(layer, layer.parameters.integer("kernelChannels"), kernel);
}

void convolution_3d(Layer& layer) {
  const Fields& p = layer.parameters;
  const int64_t groups = p.has("isDeconvolution") ? 1 : std::max<int64_t>(p.integer("nGroups"), 1);
  set_window_3d(layer);
  set(layer, "dilations", triple(layer, "dilation"));
  set_filter(layer, p.integer("inputChannels") / groups, triple(layer, "kernel"));
}

void reduce_axes(Layer& layer, std::string_view types, const Ints& axes) {
  choose_type(layer, "type", types);
  set(layer, "axes", axes);
  set(layer, "keep_dims", {1});
}

void pooling(Layer& layer) {
  const Fields& p = layer.parameters;
  if (p.has("globalPooling")) {
    return reduce_axes(layer, "reduce_max reduce_mean reduce_l2_norm", {-2, -1});
  }
  choose_type(layer, "type", "max_pool avg_pool l2_pool");
  set(layer, "kernel_sizes", pair_or(layer, "kernelSize", 3));
  set_window_2d(layer);
  if (!p.has("includeLastPixel")) return;
  Ints pads = p.child("includeLastPixel").ints("paddingAmounts");
  pads.resize(2, 0);
  set_padding(layer, false, {pads[0], pads[0], pads[1], pads[1]});
  set(layer, "ceil_mode", {1});
}

void pooling_3d(Layer& layer) {
  choose_type(layer, "type", "max_pool avg_pool");
  set(layer, "kernel_sizes", triple(layer, "kernel"));
  set_window_3d(layer);
}

void activation(Layer& layer) {
  static const std::map<std::string, std::string> renamed = {
      {"linear", "linear_activation"},
      {"ReLU", "relu"},
      {"leakyReLU", "leaky_relu"},
      {"thresholdedReLU", "thresholded_relu"},
      {"PReLU", "prelu"},
      {"scaledTanh", "scaled_tanh"},
      {"sigmoidHard", "sigmoid_hard"},
      {"parametricSoftplus", "softplus_parametric"},
      {"ELU", "elu"},
      {"", "activation"}};
  const std::string function = layer.parameters.choice("NonlinearityType");
  layer.op.type = renamed.contains(function) ? renamed.at(function) : function;
  if (function != "linear") return;
  for (const std::string name : {"alpha", "beta"}) {
    layer.op.set(Attr::of_float(name, layer.parameters.child("linear").numbers(name).at(0)));
  }
}

void inner_product(Layer& layer) {
  const Fields& p = layer.parameters;
  set(layer, "flattens", {1});
  shape_weight(layer, "weights", "weight",
               {p.integer("outputChannels"), p.integer("inputChannels")});
}

void batched_matmul(Layer& layer) {
  if (layer.inputs.size() > 1) return;
  const Fields& p = layer.parameters;
  layer.op.type = "linear";
  shape_weight(layer, "weights", "weight",
               {p.integer("weightMatrixSecondDimension"), p.integer("weightMatrixFirstDimension")});
}

void embedding(Layer& layer) {
  const Fields& p = layer.parameters;
  const bool is_nd = p.type_name() == "EmbeddingNDLayerParams";
  const int64_t width = p.integer(is_nd ? "embeddingSize" : "outputChannels");
  shape_weight(layer, "weights", "x", {p.integer(is_nd ? "vocabSize" : "inputDim"), width});
  Ints shape = input_shape(layer);
  size_at(shape, is_nd ? -1 : -3) = width;
  layer.output_shape = shape;
}

void batch_norm(Layer& layer) {
  if (layer.parameters.has("instanceNormalization")) layer.op.type = "instance_norm";
}

void keep_shape(Layer& layer) { layer.output_shape = input_shape(layer); }

void crop_layer(Layer& layer) {
  const Ints edges = edges_of(layer.parameters.child("cropAmounts"));
  set(layer, "crop_height", {edges[0], edges[1]});
  set(layer, "crop_width", {edges[2], edges[3]});
  if (layer.inputs.size() == 1) return;
  Ints shape = input_shape(layer);
  Ints like = input_shape(layer, 1);
  for (const int64_t axis : {-2, -1}) size_at(shape, axis) = size_at(like, axis);
  layer.output_shape = shape;
}

void constant_pad(Layer& layer) {
  if (!layer.parameters.has("padToGivenOutputSizeMode")) return;
  const Ints sizes = Node(layer.graph, layer.op).ints("pad");
  Ints shape = input_shape(layer);
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] = std::max({shape[i], sizes.at(2 * i), sizes.at(2 * i + 1)});
  }
  layer.output_shape = shape;
}

void upsample_layer(Layer& layer) {
  const Fields& p = layer.parameters;
  choose_type(layer, "mode", "upsample_nearest_neighbor upsample_bilinear");
  std::vector<double> factors =
      p.numbers(p.has("fractionalScalingFactor") ? "fractionalScalingFactor" : "scalingFactor");
  factors.resize(2, 1);
  layer.op.set(Attr::of_float("scale_factor_height", factors[0]));
  layer.op.set(Attr::of_float("scale_factor_width", factors[1]));
}

void target_size(Layer& layer) {
  const std::string prefix = layer.op.type == "crop_resize" ? "target_" : "target_size_";
  const Ints size = pair_or(layer, "targetSize", 1);
  set(layer, prefix + "height", {size[0]});
  set(layer, prefix + "width", {size[1]});
}

// Replaces the last three axes, which the oldest layers call C, H and W.
void reshape_image(Layer& layer, const Ints& sizes) {
  const Ints shape = input_shape(layer);
  const int64_t leading = std::max<int64_t>(std::ssize(shape) - 3, 0);
  set(layer, "shape", joined(part_of(shape, 0, leading), sizes));
}

// Four target sizes are those of the sequence, C, H and W; the batch stays.
void reshape_layer(Layer& layer) {
  const Ints target = layer.parameters.ints("targetShape");
  if (target.size() != 4) return reshape_image(layer, target);
  const Ints shape = input_shape(layer);
  const Ints batch = shape.size() == 5 ? Ints{shape[1]} : Ints{};
  set(layer, "shape", joined(joined({target[0]}, batch), part_of(target, 1, 4)));
}

void permute(Layer& layer) {
  const Ints order =
      layer.parameters.has("axis") ? layer.parameters.ints("axis") : Ints{0, 1, 2, 3};
  const bool has_batch = input_shape(layer).size() == 5;
  Ints perm;
  for (const int64_t axis : order) perm.push_back(axis == 0 ? 0 : axis - 4);
  if (has_batch) perm.insert(perm.begin() + 1, 1);
  set(layer, "perm", perm);
}

void reduce_layer(Layer& layer) {
  static const std::array<Ints, 5> axes = {{{-3, -2, -1}, {-2, -1}, {-3}, {-2}, {-1}}};
  choose_type(layer, "mode",
              "reduce_sum reduce_mean reduce_prod reduce_log_sum reduce_sum_square reduce_l1_norm "
              "reduce_l2_norm reduce_max reduce_min reduce_argmax");
  set(layer, "axes", axes.at(layer.parameters.integer("axis")));
  set(layer, "keep_dims", {1});
}

void reduce_nd(Layer& layer) {
  const Fields& p = layer.parameters;
  set(layer, "keep_dims", p.ints("keepDims"));
  if (!p.has("reduceAll") && p.has("axes")) set(layer, "axes", p.ints("axes"));
}

void arg_reduce(Layer& layer) {
  set(layer, "keep_dims", {1 - layer.parameters.integer("removeDim")});
}

void slice_layer(Layer& layer) {
  const Fields& p = layer.parameters;
  const size_t rank = input_shape(layer).size();
  const auto along_axis = [&](const std::string& name, int64_t value, int64_t elsewhere) {
    Ints values(rank, elsewhere);
    size_at(values, p.integer("axis") - 3) = value;
    set(layer, name, values);
  };
  along_axis("begin", p.integer("startIndex"), 0);
  along_axis("end", p.integer("endIndex"), INT32_MAX);
  along_axis("stride", std::max<int64_t>(p.integer("stride"), 1), 1);
}

void slice_by_size(Layer& layer) {
  Ints shape = input_shape(layer);
  size_at(shape, layer.parameters.integer("axis")) = layer.parameters.integer("size");
  layer.output_shape = shape;
}

void dot(Layer& layer) {
  set(layer, "axes", {-3});
  set(layer, "keep_dims", {1});
}

void sequence_repeat(Layer& layer) {
  Ints repeats(input_shape(layer).size(), 1);
  size_at(repeats, 0) = std::max<int64_t>(layer.parameters.integer("nRepetitions"), 1);
  set(layer, "reps", repeats);
}

// The gates' matrices are stored apart; here they count as MIL's two.
void recurrent_layer(Layer& layer) {
  const Fields& p = layer.parameters;
  const bool is_lstm = layer.op.type == "lstm";
  const bool is_two_way = p.type_name() == "BiDirectionalLSTMLayerParams";
  const int64_t hidden = p.integer("outputVectorSize");
  const int64_t rows = hidden * (is_lstm ? 4 : layer.op.type == "gru" ? 3 : 1);
  set(layer, "output_sequence", (is_lstm ? p.child("params") : p).ints("sequenceOutput"));
  if (is_two_way) layer.op.set(Attr::of_text("direction", "bidirectional"));
  const auto merge = [&](const std::string& name, int64_t columns, const auto& is_part) {
    Value merged{.dtype = DType::F16, .shape = {rows, columns}, .storage = Storage::Constant};
    require_possible(merged.shape);
    for (const Attr& attr : layer.op.attrs) {
      if (attr.type != Attr::Type::Input || !is_part(attr.name)) continue;
      Value& part = layer.graph[layer.op.inputs.at(attr.integer)];
      merged.dtype = part.dtype;
      part.shape = {0};
    }
    pass(layer.op, name, {layer.graph.add(merged)});
    if (is_two_way) pass(layer.op, name + "_back", {layer.graph.add(merged)});
  };
  merge("weight_ih", p.integer("inputVectorSize"),
        [](const std::string& name) { return name.ends_with("eightMatrix"); });
  merge("weight_hh", hidden,
        [](const std::string& name) { return name.ends_with("ecursionMatrix"); });
}

void squeeze_layer(Layer& layer) {
  if (!layer.parameters.has("squeezeAll")) set(layer, "axes", layer.parameters.ints("axes"));
}

void split_nd(Layer& layer) {
  if (layer.parameters.has("splitSizes")) {
    set(layer, "split_sizes", layer.parameters.ints("splitSizes"));
  }
}

// `inputs` names the arguments that the layer's inputs become; "values" takes them all.
// `fields` lists the parameters that become arguments, as argument=field or as one name for both.
// An input takes the place of a parameter of its name.
struct Translation {
  std::string_view kind;
  std::string_view type;
  std::string_view inputs = "x";
  std::string_view fields;
  void (*finish)(Layer&) = nullptr;
};

constexpr std::string_view kSliceMasks =
    "end=endIds stride=strides begin_mask=beginMasks end_mask=endMasks squeeze_mask=squeezeMasks";

// A layer that is not listed is a function of one tensor, and keeps its name.
// clang-format off
constexpr auto kTranslations = std::to_array<Translation>({
    {"convolution", "conv", "x weight", "", convolution},
    {"convolution3d", "conv", "x", "", convolution_3d},
    {"innerProduct", "linear", "x", "", inner_product},
    {"batchedMatmul", "matmul", "x y", "transpose_x=transposeA transpose_y=transposeB", batched_matmul},
    {"embedding", "gather", "indices", "", embedding},
    {"embeddingND", "gather", "indices", "", embedding},
    {"simpleRecurrent", "rnn", "x initial_h", "", recurrent_layer},
    {"gru", "gru", "x initial_h", "", recurrent_layer},
    {"uniDirectionalLSTM", "lstm", "x initial_h initial_c", "", recurrent_layer},
    {"biDirectionalLSTM", "lstm", "x initial_h initial_c", "", recurrent_layer},

    {"pooling", "max_pool", "x", "", pooling},
    {"pooling3d", "max_pool", "x", "", pooling_3d},
    {"globalPooling3d", "reduce_max", "x", "", [](Layer& l) { reduce_axes(l, "reduce_max reduce_mean", {-3, -2, -1}); }},
    {"reduce", "reduce_sum", "x", "", reduce_layer},
    {"dot", "dot", "x y", "", dot},
    {"reduceL1", "reduce_l1_norm", "x", "", reduce_nd},
    {"reduceL2", "reduce_l2_norm", "x", "", reduce_nd},
    {"reduceMax", "reduce_max", "x", "", reduce_nd},
    {"reduceMin", "reduce_min", "x", "", reduce_nd},
    {"reduceSum", "reduce_sum", "x", "", reduce_nd},
    {"reduceProd", "reduce_prod", "x", "", reduce_nd},
    {"reduceMean", "reduce_mean", "x", "", reduce_nd},
    {"reduceLogSum", "reduce_log_sum", "x", "", reduce_nd},
    {"reduceSumSquare", "reduce_sum_square", "x", "", reduce_nd},
    {"reduceLogSumExp", "reduce_log_sum_exp", "x", "", reduce_nd},
    {"argMax", "reduce_argmax", "x", "axis", arg_reduce},
    {"argMin", "reduce_argmin", "x", "axis", arg_reduce},
    {"argSort", "argsort", "x", "axis"},
    {"topK", "topk", "x k", "axis k=K"},
    {"cumSum", "cumsum"},

    {"activation", "activation", "x", "", activation},
    {"unary", "elementwise", "x", "alpha", [](Layer& l) { choose_type(l, "type", "sqrt rsqrt inverse pow exp log abs threshold"); }},
    {"clampedReLU", "clamped_relu"},
    {"batchnorm", "batch_norm", "x", "", batch_norm},
    {"mvn", "instance_norm"},
    {"l2normalize", "l2_norm"},
    {"lrn", "local_response_norm"},
    {"layerNormalization", "layer_norm"},
    {"softmaxND", "softmax", "x", "axis"},
    {"matrixBandPart", "band_part"},
    {"lowerTriangular", "band_part"},
    {"upperTriangular", "band_part"},
    {"scale", "mul", "x", "", keep_shape},
    {"bias", "add", "x", "", keep_shape},
    {"add", "add", "x y", "alpha"},
    {"multiply", "mul", "x y", "alpha"},
    {"average", "average", "x y"},
    {"max", "maximum", "x y"},
    {"min", "minimum", "x y"},
    {"addBroadcastable", "add", "x y"},
    {"subtractBroadcastable", "sub", "x y"},
    {"multiplyBroadcastable", "mul", "x y"},
    {"divideBroadcastable", "real_div", "x y"},
    {"floorDivBroadcastable", "floor_div", "x y"},
    {"modBroadcastable", "mod", "x y"},
    {"powBroadcastable", "pow", "x y"},
    {"maxBroadcastable", "maximum", "x y"},
    {"minBroadcastable", "minimum", "x y"},
    {"equal", "equal", "x y", "alpha"},
    {"notEqual", "not_equal", "x y", "alpha"},
    {"lessThan", "less", "x y", "alpha"},
    {"lessEqual", "less_equal", "x y", "alpha"},
    {"greaterThan", "greater", "x y", "alpha"},
    {"greaterEqual", "greater_equal", "x y", "alpha"},
    {"logicalAnd", "logical_and", "x y"},
    {"logicalOr", "logical_or", "x y"},
    {"logicalXor", "logical_xor", "x y"},
    {"logicalNot", "logical_not"},
    {"whereBroadcastable", "select", "cond a b"},

    {"copy", "identity"},
    {"reshape", "reshape", "x", "", reshape_layer},
    {"flatten", "reshape", "x", "", [](Layer& l) { reshape_image(l, {-1, 1, 1}); }},
    {"reshapeStatic", "reshape", "x", "shape=targetShape"},
    {"rankPreservingReshape", "reshape", "x", "shape=targetShape"},
    {"reshapeDynamic", "reshape", "x shape"},
    {"reshapeLike", "reshape_like", "x", "", [](Layer& l) { l.output_shape = input_shape(l, 1); }},
    {"flattenTo2D", "flatten2d", "x", "axis"},
    {"expandDims", "expand_dims", "x", "axes"},
    {"squeeze", "squeeze", "x", "", squeeze_layer},
    {"permute", "transpose", "x", "", permute},
    {"transpose", "transpose", "x", "perm=axes"},
    {"reorganizeData", "space_to_depth", "x", "block_size=blockSize", [](Layer& l) { choose_type(l, "mode", "space_to_depth depth_to_space pixel_shuffle"); }},
    {"reverseSeq", "reverse_sequence", "x lengths"},
    {"concat", "concat", "values", "", [](Layer& l) { set(l, "axis", {l.parameters.has("sequenceConcat") ? -5 : -3}); }},
    {"concatND", "concat", "values", "axis interleave"},
    {"stack", "stack", "values", "axis"},
    {"split", "split", "x", "", [](Layer& l) { set(l, "axis", {-3}); }},
    {"splitND", "split", "x", "axis", split_nd},
    {"slice", "slice_by_index", "x", "", slice_layer},
    {"sliceStatic", "slice_by_index", "x", kSliceMasks, [](Layer& l) { set(l, "begin", l.parameters.ints("beginIds")); }},
    {"sliceDynamic", "slice_by_index", "x begin end stride begin_mask end_mask squeeze_mask", kSliceMasks},
    {"sliceBySize", "slice_by_size", "x begin", "", slice_by_size},
    {"slidingWindows", "sliding_windows", "x", "axis size=windowSize stride=step"},
    {"crop", "crop", "x", "", crop_layer},
    {"padding", "pad", "x", "", [](Layer& l) { set(l, "pad", edges_of(l.parameters.child("paddingAmounts"))); }},
    {"constantPad", "pad", "x pad", "pad=padAmounts", constant_pad},
    {"tile", "tile", "x reps", "reps"},
    {"sequenceRepeat", "tile", "x", "", sequence_repeat},
    {"broadcastToStatic", "broadcast_to", "x", "shape=targetShape"},
    {"broadcastToDynamic", "broadcast_to", "x shape"},
    {"broadcastToLike", "broadcast_to", "x ref_tensor"},
    {"upsample", "upsample_nearest_neighbor", "x", "", upsample_layer},
    {"resizeBilinear", "resize_bilinear", "x", "", target_size},
    {"cropResize", "crop_resize", "x roi", "", target_size},

    {"gather", "gather", "x indices", "axis"},
    {"gatherND", "gather_nd", "x indices"},
    {"gatherAlongAxis", "gather_along_axis", "x indices", "axis"},
    {"scatter", "scatter", "data indices updates"},
    {"scatterND", "scatter_nd", "data indices updates"},
    {"scatterAlongAxis", "scatter_along_axis", "data indices updates"},
    {"getShape", "shape"},
    {"whereNonZero", "non_zero"},
    {"NonMaximumSuppression", "non_maximum_suppression", "boxes scores"},
    {"oneHot", "one_hot", "indices one_hot_vector_size", "axis one_hot_vector_size=oneHotVectorSize"},
    {"rangeStatic", "range_1d", "", "start=startValue end=endValue step=stepSizeValue"},
    {"rangeDynamic", "range_1d", "end start step", "start=startValue step=stepSizeValue"},
    {"fillLike", "fill_like", "ref_tensor", "value"},
    {"fillStatic", "fill", "", "value shape=targetShape"},
    {"fillDynamic", "fill", "shape", "value"},
    {"randomNormalLike", "random_normal", "ref_tensor"},
    {"randomNormalStatic", "random_normal", "", "shape=outputShape"},
    {"randomNormalDynamic", "random_normal", "shape"},
    {"randomUniformLike", "random_uniform", "ref_tensor"},
    {"randomUniformStatic", "random_uniform", "", "shape=outputShape"},
    {"randomUniformDynamic", "random_uniform", "shape"},
    {"randomBernoulliLike", "random_bernoulli", "ref_tensor"},
    {"randomBernoulliStatic", "random_bernoulli", "", "shape=outputShape"},
    {"randomBernoulliDynamic", "random_bernoulli", "shape"},
    {"categoricalDistribution", "random_categorical", "x", "size=numSamples"},
    {"branch", "cond", "pred"},
    {"loop", "while_loop"},
    {"loopBreak", "loop_break"},
    {"loopContinue", "loop_continue"},
    {"custom", "custom_layer"},
});
// clang-format on

void pass_weights(const Fields& parameters, Layer& layer) {
  for (const auto& [name, child] : parameters.all_children()) {
    if (child.type_name() == "WeightParams") {
      pass(layer.op, name, {layer.graph.add(stored_weight(child))});
    } else if (child.type_name() != "NeuralNetwork") {
      pass_weights(child, layer);
    }
  }
}

void pass_arguments(const Translation& translation, Layer& layer) {
  const std::vector<std::string> names = split(translation.inputs, ' ');
  if (translation.inputs == "values") pass(layer.op, "values", layer.inputs);
  for (size_t i = 0; translation.inputs != "values" && i < layer.inputs.size(); ++i) {
    pass(layer.op, i < names.size() ? names[i] : fmt::format("input{}", i), {layer.inputs[i]});
  }
  for (const std::string& item : split(translation.fields, ' ')) {
    const std::vector<std::string> sides = split(item, '=');
    const std::string& field = sides.back();
    if (layer.op.find(sides[0]) != nullptr) continue;
    layer.op.set(layer.parameters.is_repeated(field)
                     ? Attr::of_ints(sides[0], layer.parameters.ints(field))
                     : Attr::of_float(sides[0], layer.parameters.numbers(field).at(0)));
  }
}

}  // namespace

Value stored_weight(const Fields& weight) {
  static const std::map<int64_t, DType> packed = {
      {1, DType::U1}, {2, DType::U2}, {3, DType::U3}, {4, DType::U4}, {6, DType::U6}};
  const int64_t bits = weight.child("quantization").integer("numberOfBits");
  Value value{.storage = Storage::Constant};
  if (weight.has("floatValue")) {
    value.shape = {weight.length("floatValue")};
    if (value.shape[0] <= kMostKeptElements) {
      value.data = encode_elements(DType::F32, weight.numbers("floatValue"));
    }
    return value;
  }
  const std::string field = weight.has("float16Value")   ? "float16Value"
                            : weight.has("int8RawValue") ? "int8RawValue"
                                                         : "rawValue";
  value.dtype = field == "float16Value"   ? DType::F16
                : field == "int8RawValue" ? DType::I8
                : packed.contains(bits)   ? packed.at(bits)
                                          : DType::U8;
  value.shape = {weight.length(field) * 8 / bits_of(value.dtype)};
  if (value.dtype == DType::F16 && value.shape[0] <= kMostKeptElements) {
    const std::string halves = weight.text(field);
    value.data = Bytes::copy(halves.data(), halves.size());
  }
  return value;
}

void translate_layer(const std::string& kind, Layer& layer) {
  const auto* found = std::ranges::find(kTranslations, kind, &Translation::kind);
  const Translation translation = found == kTranslations.end() ? Translation{kind, kind} : *found;
  layer.op.type = translation.type;
  pass_arguments(translation, layer);
  pass_weights(layer.parameters, layer);
  try {
    if (translation.finish != nullptr) translation.finish(layer);
  } catch (const NotKnown&) {
    return;  // the op stays, and its outputs have no shape
  } catch (const std::out_of_range&) {
    fail("has too few inputs, or a mode that the schema does not define");
  }
}

}  // namespace modelwhy::coreml
