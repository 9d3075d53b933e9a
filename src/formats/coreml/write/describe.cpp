#include <Model.pb.h>

#include <algorithm>

#include "formats/coreml/write/proto.h"

namespace modelwhy::coreml::proto {
namespace {

namespace spec = CoreML::Specification;
using Features = google::protobuf::RepeatedPtrField<spec::FeatureDescription>;

void fix_shape(const Value& value, spec::FeatureType& type) {
  if (!value.is_tensor() || !value.sizing.free_axes.empty()) return;
  if (type.has_multiarraytype() && value.rank() > 0) {
    type.mutable_multiarraytype()->clear_ShapeFlexibility();
    type.mutable_multiarraytype()->mutable_shape()->Assign(value.shape.begin(), value.shape.end());
  } else if (type.has_imagetype() && value.rank() > 1) {
    type.mutable_imagetype()->clear_SizeFlexibility();
    type.mutable_imagetype()->set_height(value.shape[value.rank() - 2]);
    type.mutable_imagetype()->set_width(value.shape.back());
  }
}

void add_array(const Value& value, Features& features) {
  spec::FeatureDescription& feature = *features.Add();
  feature.set_name(value.name);
  feature.mutable_type()->mutable_multiarraytype()->set_datatype(
      value.dtype == DType::F16   ? spec::ArrayFeatureType::FLOAT16
      : value.dtype == DType::I32 ? spec::ArrayFeatureType::INT32
                                  : spec::ArrayFeatureType::FLOAT32);
  fix_shape(value, *feature.mutable_type());
}

// Features that stay keep their order and their text.
void list(const Function& function, const std::vector<ValueId>& ids, Features& features) {
  const auto is_gone = [&](const spec::FeatureDescription& feature) {
    return std::ranges::none_of(
        ids, [&](ValueId id) { return function.graph[id].name == feature.name(); });
  };
  features.erase(std::remove_if(features.begin(), features.end(), is_gone), features.end());
  for (const ValueId id : ids) {
    const Value& value = function.graph[id];
    const auto found = std::ranges::find(features, value.name, &spec::FeatureDescription::name);
    if (found != features.end()) {
      if (function.is_frozen) fix_shape(value, *found->mutable_type());
    } else if (value.storage != Storage::State) {
      add_array(value, features);
    }
  }
}

template <typename Description>
void describe_in(const Function& function, Description& description) {
  std::vector<ValueId> states = function.graph.inputs;
  std::erase_if(states, [&](ValueId id) { return function.graph[id].storage != Storage::State; });
  list(function, function.graph.inputs, *description.mutable_input());
  list(function, states, *description.mutable_state());
  const Features outputs = description.output();
  list(function, function.graph.outputs, *description.mutable_output());
  const auto was_dropped = [&](const std::string& name) {
    return std::ranges::count(outputs, name, &spec::FeatureDescription::name) >
           std::ranges::count(description.output(), name, &spec::FeatureDescription::name);
  };
  if (!was_dropped(description.predictedfeaturename())) return;
  description.clear_predictedfeaturename();
  description.clear_predictedprobabilitiesname();
}

}  // namespace

void describe(const Function& function, spec::ModelDescription& description) {
  if (description.functions().empty() && function.graph.name == "main")
    describe_in(function, description);
  for (spec::FunctionDescription& entry : *description.mutable_functions()) {
    if (entry.name() == function.graph.name) describe_in(function, entry);
  }
}

}  // namespace modelwhy::coreml::proto
