#include "formats/coreml/read/network.h"

#include "base/error.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/layers.h"

namespace modelwhy::coreml {
namespace {

// Unless a network says otherwise, its tensors are [sequence, batch, channels, height, width].
Ints as_rank5(const Ints& shape) {
  if (shape.size() == 1) return {1, 1, shape[0], 1, 1};
  if (shape.size() == 2) return {1, shape[0], shape[1], 1, 1};
  return shape.empty() || shape.size() > 5 ? shape : joined(Ints(5 - shape.size(), 1), shape);
}

class NetworkReader {
 public:
  NetworkReader(Builder& builder, bool is_rank5) : builder_(builder), is_rank5_(is_rank5) {}

  void add_layers(const Fields& network, int depth) {
    for (const Fields& layer : network.children("layers")) {
      within(fmt::format("layer '{}'", layer.text("name")), [&] { add_layer(layer, depth); });
    }
  }

 private:
  void add_constant(const Fields& layer, const Fields& parameters, bool is_nd) {
    Value value = stored_weight(parameters.child("data"));
    value.shape = parameters.ints("shape");
    if (is_rank5_ || !is_nd) value.shape = as_rank5(value.shape);
    require_possible(value.shape);
    if (!layer.has("output")) fail("has no output");
    value.name = layer.texts("output")[0];
    builder_.add_value(std::move(value));
  }

  void add_layer(const Fields& source, int depth) {
    const std::string kind = source.choice("layer");
    if (kind.starts_with("loadConstant")) {
      return add_constant(source, source.child(kind), kind == "loadConstantND");
    }
    Layer layer{.graph = builder_.graph(),
                .parameters = kind.empty() ? source : source.child(kind),
                .op = {.name = source.text("name"), .depth = depth}};
    for (const std::string& name : source.texts("input")) {
      layer.inputs.push_back(builder_.find(name));
    }
    translate_layer(kind.empty() ? "unknown_layer" : kind, layer);

    std::vector<Value> outputs;
    for (const std::string& name : source.texts("output")) {
      outputs.push_back(declared_value(name, DType::F16, layer.output_shape.value_or(Ints())));
      outputs.back().sizing.sized &= layer.output_shape.has_value();
    }
    builder_.add_op(std::move(layer.op), std::move(outputs));
    if (kind == "loop") add_condition_and_body(layer.parameters, depth + 1);
    if (kind != "branch") return;
    add_layers(layer.parameters.child("ifBranch"), depth + 1);
    add_layers(layer.parameters.child("elseBranch"), depth + 1);
  }

  void add_condition_and_body(const Fields& loop, int depth) {
    add_layers(loop.child("conditionNetwork"), depth);
    add_layers(loop.child("bodyNetwork"), depth);
  }

  Builder& builder_;
  bool is_rank5_;
};

}  // namespace

void add_network(Builder& builder, const Fields& network, Stage stage,
                 const std::vector<std::string>& outputs) {
  const bool arrays_are_rank5 = !network.has("arrayInputShapeMapping");
  const bool images_are_rank5 = !network.has("imageInputShapeMapping");
  stage.form = Form::Network;
  builder.begin_stage(stage);
  for (const Input& input : stage.inputs) {
    Value& value = builder.graph()[builder.find(input.name)];
    value.sizing.free_axes.clear();
    if (input.default_shape.empty()) value.sizing.sized = false;
    if (input.is_image ? images_are_rank5 : arrays_are_rank5) value.shape = as_rank5(value.shape);
  }
  NetworkReader(builder, arrays_are_rank5).add_layers(network, 0);
  builder.end_stage(outputs);
}

}  // namespace modelwhy::coreml
