// A compiled NeuralNetwork is two JSON files and a weight file. Apple does not document them; the
// keys below are those seen in compiled models.
//
//   model.espresso.net    {"layers": [{"type": "convolution", "name": "c1", "bottom": "x",
//                           "top": "y", "K": 3, "C": 8, "Nx": 3, "Ny": 3, "n_groups": 1}]}
//   model.espresso.shape  {"layer_shapes": {"y": {"n": 1, "k": 8, "h": 32, "w": 32, "_rank": 4}}}
//
// "bottom" and "top" list a layer's inputs and outputs, with commas between them.

#include "formats/coreml/read/espresso.h"

#include <algorithm>
#include <set>

#include "base/divide.h"
#include "base/text.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/model_json.h"
#include "formats/coreml/read/weight_files.h"

namespace modelwhy::coreml {
namespace {

constexpr const char* kShapes = "model.espresso.shape";
constexpr const char* kWeights = "model.espresso.weights";

using Shapes = std::map<std::string, Ints>;

Ints shape_in(const Json& sizes, const char* rank_key) {
  Ints shape;
  for (const char* axis : {"seq", "n", "k", "h", "w"}) shape.push_back(integer_at(sizes, axis, 1));
  const int rank = std::clamp(integer_at(sizes, rank_key, shape[0] == 1 ? 4 : 5), 1, 5);
  return part_of(shape, 5 - rank, 5);
}

Shapes read_shapes(const Json& file) {
  Shapes shapes;
  for (const auto& [name, sizes] : file.at("layer_shapes").items()) {
    shapes[name] = shape_in(sizes, "_rank");
  }
  return shapes;
}

std::string layer_type_of(const Json& layer) {
  static const std::map<std::string, std::string> renamed = {
      {"convolution", "conv"},       {"deconvolution", "conv_transpose"},
      {"inner_product", "linear"},   {"batch_matmul", "matmul"},
      {"batchnorm", "batch_norm"},   {"instancenorm_1d", "layer_norm"},
      {"l2_normalize", "l2_norm"},   {"lrn", "local_response_norm"},
      {"softmax_nd", "softmax"},     {"general_concat", "concat"},
      {"sequence_concat", "concat"}, {"split_nd", "split"},
      {"slice", "slice_by_index"},   {"general_slice", "slice_by_index"},
      {"general_padding", "pad"},    {"padding", "pad"},
      {"flatten", "reshape"},        {"copy", "identity"},
      {"get_shape", "shape"},        {"rnn_arch", "lstm"},
      {"reduce", "reduce_sum"},      {"custom", "custom_layer"}};
  const std::string type = layer.at("type");
  const auto numbered = [&](const char* key, const std::map<int, std::string>& names) {
    const auto found = names.find(integer_at(layer, key, 0));
    return found == names.end() ? type : found->second;
  };
  if (type == "activation") {
    return numbered(
        "mode",
        {{0, "relu"}, {1, "tanh"}, {3, "sigmoid"}, {6, "linear_activation"}, {7, "sigmoid_hard"}});
  }
  if (type == "elementwise") {
    return numbered("operation", {{0, "add"},
                                  {1, "mul"},
                                  {2, "add"},
                                  {3, "mul"},
                                  {10, "inverse"},
                                  {25, "threshold"},
                                  {27, "exp"},
                                  {119, "clip"}});
  }
  if (type == "upsample") {
    return numbered("mode", {{0, "upsample_nearest_neighbor"}, {1, "upsample_bilinear"}});
  }
  if (type == "pool" && integer_at(layer, "is_global", 0) != 0) {
    return numbered("avg_or_max", {{0, "reduce_mean"}, {1, "reduce_max"}});
  }
  if (type == "pool") return numbered("avg_or_max", {{0, "avg_pool"}, {1, "max_pool"}});
  if (type == "inner_product" && integer_at(layer, "is_lookup", 0) != 0) return "gather";
  return renamed.contains(type) ? renamed.at(type) : type;
}

void add_parameters(const Json& layer, Graph& graph, Op& op) {
  const auto size = [&](const char* key) { return int64_t{integer_at(layer, key, 1)}; };
  const auto add_weight = [&](const char* name, const Ints& shape) {
    Value weight =
        declared_value("", layer.contains("blob_weights") ? DType::F32 : DType::F16, shape);
    weight.storage = Storage::Constant;
    pass(op, name, {graph.add(std::move(weight))});
  };
  const Family family = family_of(op.type);
  if (family == Family::Conv) {
    const int64_t groups = size("n_groups");
    const Ints channels = op.type == "conv" ? Ints{size("C"), divide_down(size("K"), groups)}
                                            : Ints{size("K"), divide_down(size("C"), groups)};
    add_weight("weight", joined(channels, {size("Ny"), size("Nx")}));
    op.set(Attr::of_int("groups", groups));
    op.set(Attr::of_ints("dilations", {size("dilation_y"), size("dilation_x")}));
  }
  if (family == Family::Pool)
    op.set(Attr::of_ints("kernel_sizes", {size("size_y"), size("size_x")}));
  if (family == Family::Conv || family == Family::Pool) {
    op.set(Attr::of_ints("strides", {size("stride_y"), size("stride_x")}));
  }
  if (family == Family::Linear) add_weight("weight", {size("nC"), size("nB")});
  if (family == Family::MatMul)
    op.set(Attr::of_int("transpose_x", integer_at(layer, "transpose_x", 0)));
  if (family == Family::Recurrent) {
    if (integer_at(layer, "encoder_bidirectional_mode", 0) != 0)
      op.set(Attr::of_text("direction", "bidirectional"));
    add_weight("weight_ih", {4 * size("hidden_size"), size("input_size")});
    add_weight("weight_hh", {4 * size("hidden_size"), size("hidden_size")});
  }
}

Value blob(const std::string& name, const Shapes& shapes) {
  const auto found = shapes.find(name);
  if (found != shapes.end()) return declared_value(name, DType::F16, found->second);
  return {.dtype = DType::F16, .name = name, .sizing = {.sized = false}};
}

void add_layer(Builder& builder, const Json& layer, const Shapes& shapes) {
  const std::vector<std::string> tops = split(layer.value("top", ""), ',');
  if (layer.at("type") == "load_constant" && !tops.empty()) {
    Value constant = declared_value(tops[0], DType::F32, shape_in(layer, "nd_rank"));
    constant.storage = Storage::Constant;
    builder.add_value(std::move(constant));
    return;
  }
  Op op{.type = layer_type_of(layer), .name = layer.value("name", "")};
  for (const std::string& name : split(layer.value("bottom", ""), ',')) {
    const size_t position = op.inputs.size();
    pass(op, position < 2 ? std::string(1, "xy"[position]) : fmt::format("input{}", position),
         {builder.find(name)});
  }
  add_parameters(layer, builder.graph(), op);
  std::vector<Value> outputs;
  outputs.reserve(tops.size());
  for (const std::string& name : tops) outputs.push_back(blob(name, shapes));
  builder.add_op(std::move(op), std::move(outputs), Builder::Shapes::AsDeclared);
}

void add_layers(Builder& builder, const Json& layers, const Shapes& shapes, Stage stage) {
  const std::vector<Input> described = std::exchange(stage.inputs, {});
  std::set<std::string> defined;
  std::vector<std::string> outputs;
  std::set<std::string> unread;
  require_within_limit(layers.size(), kMostModelOps, "layers");
  for (const Json& layer : layers) {
    for (const std::string& name : split(layer.value("bottom", ""), ',')) {
      unread.erase(name);
      if (!defined.insert(name).second) continue;
      require_at_most(stage.inputs.size() + 1, kLongestList, "inputs");
      const auto found = std::ranges::find(described, name, &Input::name);
      stage.inputs.push_back(found == described.end() ? Input{.name = name} : *found);
      stage.inputs.back().default_shape = blob(name, shapes).shape;
    }
    for (const std::string& name : split(layer.value("top", ""), ',')) {
      defined.insert(name);
      unread.insert(name);
      outputs.push_back(name);
    }
  }
  std::erase_if(outputs, [&](const std::string& name) { return unread.erase(name) == 0; });
  stage.form = Form::Network;
  builder.begin_stage(stage);
  for (const Input& input : stage.inputs) {
    Value& value = builder.graph()[builder.find(input.name)];
    value.sizing.sized &= shapes.contains(input.name);
    if (value.shape != input.default_shape) {
      fail("a compiled NeuralNetwork holds only its default shapes; use --shape with its .mlmodel");
    }
  }
  for (const Json& layer : layers) {
    within(fmt::format("layer '{}'", layer.value("name", "")),
           [&] { reading_json([&] { add_layer(builder, layer, shapes); }); });
  }
  builder.end_stage(outputs);
}

}  // namespace

void add_espresso(Builder& builder, const Folder& folder, Stage stage) {
  Shapes shapes;
  if (folder.has(kShapes)) {
    shapes =
        within(kShapes, [&] { return read_json(json_file(folder, kShapes).text(), read_shapes); });
  } else {
    builder.remark(fmt::format("{} is missing, so there are no shapes or costs.", kShapes));
  }
  if (!folder.has(kWeights)) builder.remark(missing_weights_remark(kWeights));
  if (const auto remark = stand_in_remark(folder, kWeights)) builder.remark(*remark);
  within(kEspressoNet, [&] {
    read_json(json_file(folder, kEspressoNet).text(),
              [&](const Json& net) { add_layers(builder, net.at("layers"), shapes, stage); });
  });
}

}  // namespace modelwhy::coreml
