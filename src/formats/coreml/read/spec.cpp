#include "formats/coreml/read/spec.h"

#include <MIL.pb.h>
#include <Model.pb.h>

#include <map>

#include "base/error.h"
#include "base/file_kind.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/mil_graph.h"
#include "formats/coreml/read/mil_proto.h"
#include "formats/coreml/read/network.h"
#include "formats/coreml/read/newer.h"

namespace modelwhy::coreml {
namespace {

namespace spec = CoreML::Specification;

SizeRange range_of(const spec::SizeRange& range) {
  return {static_cast<int64_t>(range.lowerbound()), range.upperbound()};
}

void read_array(const spec::ArrayFeatureType& array, Input& input) {
  static const std::map<int, DType> dtypes = {{spec::ArrayFeatureType::DOUBLE, DType::F64},
                                              {spec::ArrayFeatureType::FLOAT16, DType::F16},
                                              {spec::ArrayFeatureType::INT32, DType::I32},
                                              {spec::ArrayFeatureType::INT8, DType::I8}};
  if (dtypes.contains(array.datatype())) input.dtype = dtypes.at(array.datatype());
  input.default_shape = {array.shape().begin(), array.shape().end()};
  for (const auto& choice : array.enumeratedshapes().shapes()) {
    input.enumerated.emplace_back(choice.shape().begin(), choice.shape().end());
  }
  for (const auto& range : array.shaperange().sizeranges()) input.ranges.push_back(range_of(range));
}

void read_image(const spec::ImageFeatureType& image, Input& input) {
  const auto colors = image.colorspace();
  const int64_t channels =
      colors == spec::ImageFeatureType::RGB || colors == spec::ImageFeatureType::BGR ? 3 : 1;
  input.is_image = true;
  input.dtype = DType::U8;
  if (image.width() > 0) input.default_shape = {1, channels, image.height(), image.width()};
  for (const auto& size : image.enumeratedsizes().sizes()) {
    input.enumerated.push_back(
        {1, channels, static_cast<int64_t>(size.height()), static_cast<int64_t>(size.width())});
  }
  if (!image.has_imagesizerange()) return;
  input.ranges = {{1, 1},
                  {channels, channels},
                  range_of(image.imagesizerange().heightrange()),
                  range_of(image.imagesizerange().widthrange())};
}

Input feature_of(const spec::FeatureDescription& feature) {
  Input input{.name = feature.name()};
  const spec::FeatureType& type = feature.type();
  if (type.has_multiarraytype()) read_array(type.multiarraytype(), input);
  if (type.has_imagetype()) read_image(type.imagetype(), input);
  if (type.has_doubletype() || type.has_int64type()) input.default_shape = {1};
  // Without a default, Core ML takes the first shape listed, or the lower bounds.
  if (!input.default_shape.empty()) return input;
  for (const SizeRange& range : input.ranges) input.default_shape.push_back(range.low);
  if (!input.enumerated.empty()) input.default_shape = input.enumerated[0];
  return input;
}

template <typename Features>
std::vector<Input> features_of(const Features& features) {
  require_within_limit(features.size(), kLongestList, "inputs or outputs");
  std::vector<Input> inputs;
  for (const spec::FeatureDescription& feature : features) {
    inputs.push_back(feature_of(feature));
    inputs.back().position = inputs.size() - 1;
  }
  return inputs;
}

void add_program(Builder& builder, const spec::Model& model, const Folder& folder) {
  const spec::ModelDescription& description = model.description();
  std::map<std::string, const spec::MILSpec::Function*> functions;
  for (const auto& entry : model.mlprogram().functions()) functions[entry.key()] = &entry.value();
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const auto& [name, function] : functions) names.push_back(name);
  const std::string name = builder.choose_function(names, description.defaultfunctionname());
  const std::string& opset = functions.at(name)->opset();
  if (ios_version_of(opset) == 0) builder.remark(newer_opset_remark(opset));
  Stage stage{.inputs = described_inputs(description, name)};
  mil::add_function(builder, mil::from_proto(name, *functions.at(name), builder.wants_weights()),
                    std::move(stage), folder);
}

void add_model(Builder& builder, const spec::Model& model, const Folder& folder) {
  const std::string type = Fields(model).choice("Type");
  if (type.empty()) fail("holds a description but no model: it is cut off, or of a newer type");
  if (model.has_mlprogram()) return add_program(builder, model, folder);
  if (type.starts_with("pipeline")) {
    const spec::Pipeline& pipeline = model.has_pipelineclassifier()
                                         ? model.pipelineclassifier().pipeline()
                                     : model.has_pipeline() ? model.pipeline()
                                                            : model.pipelineregressor().pipeline();
    for (int i = 0; i < pipeline.models_size(); ++i) {
      within(fmt::format("stage {} of the pipeline", i),
             [&] { add_model(builder, pipeline.models(i), folder); });
    }
    return;
  }
  Stage stage{.inputs = features_of(model.description().input())};
  const std::vector<Input> outputs = features_of(model.description().output());
  if (!type.starts_with("neuralNetwork")) {
    return add_opaque_stage(builder, type, std::move(stage), outputs);
  }
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const Input& output : outputs) names.push_back(output.name);
  add_network(builder, Fields(model).child(type), std::move(stage), names);
}

}  // namespace

std::vector<Input> described_inputs(const spec::ModelDescription& description,
                                    const std::string& name) {
  for (const spec::FunctionDescription& function : description.functions()) {
    if (function.name() == name) return features_of(function.input());
  }
  return features_of(description.input());
}

bool looks_like_spec(const Bytes& file) { return file.has_at(0, "\x08") && file.has_at(2, "\x12"); }

void add_spec(Builder& builder, const Bytes& file, const Folder& folder) {
  if (const auto verdict = foreign_verdict(file)) fail("{}", *verdict);
  google::protobuf::Arena arena;
  spec::Model& model = *spec::Model::default_instance().New(&arena);
  const UnknownFields unknown = parse_protobuf(file, model);
  for (const std::string& remark : newer_schema_remarks(model, unknown)) builder.remark(remark);
  builder.note_specification(model.specificationversion());
  add_model(builder, model, folder);
}

std::string model_type_name(uint32_t field_number) {
  const auto* field = spec::Model::descriptor()->FindFieldByNumber(static_cast<int>(field_number));
  if (field == nullptr || field->containing_oneof() == nullptr) {
    fail("damaged at byte 0: {} is not a type of model", field_number);
  }
  return std::string(field->name());
}

void add_opaque_stage(Builder& builder, const std::string& type, Stage stage,
                      const std::vector<Input>& outputs) {
  stage.form = Form::Opaque;
  builder.begin_stage(stage);
  Op op{.type = type, .name = outputs.empty() ? type : outputs[0].name};
  for (const Input& input : stage.inputs) {
    builder.graph()[builder.find(input.name)].sizing.sized &= !input.default_shape.empty();
    pass(op, input.name, {builder.find(input.name)});
  }
  std::vector<Value> values;
  std::vector<std::string> names;
  for (const Input& output : outputs) {
    values.push_back(declared_value(output.name, output.dtype, output.default_shape));
    values.back().sizing.sized &= !output.default_shape.empty();
    names.push_back(output.name);
  }
  builder.add_op(std::move(op), std::move(values));
  builder.end_stage(names);
}

}  // namespace modelwhy::coreml
