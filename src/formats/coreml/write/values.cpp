#include <MIL.pb.h>

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/read/mil_graph.h"
#include "formats/coreml/read/mil_proto.h"
#include "formats/coreml/write/proto.h"

namespace modelwhy::coreml::proto {
namespace {

template <typename Message>
void add_attributes(Message& message, std::vector<pb::Value*>& values) {
  for (auto& entry : *message.mutable_attributes()) {
    if (entry.has_value()) values.push_back(entry.mutable_value());
  }
}

void add_values(pb::Block& block, std::vector<pb::Value*>& values) {
  add_attributes(block, values);
  for (pb::Operation& op : *block.mutable_operations()) {
    add_attributes(op, values);
    for (auto& input : *op.mutable_inputs()) {
      for (auto& binding : *input.mutable_value()->mutable_arguments()) {
        if (binding.has_value()) values.push_back(binding.mutable_value());
      }
    }
    for (pb::Block& inner : *op.mutable_blocks()) add_values(inner, values);
  }
}

}  // namespace

pb::Block& body_of(pb::Function& function) {
  for (auto& entry : *function.mutable_block_specializations()) {
    if (entry.key() == function.opset()) return *entry.mutable_value();
  }
  fail("a function has no body for its op set '{}'", function.opset());
}

void collect_names(const pb::Block& block, std::set<std::string>& names) {
  names.insert(block.outputs().begin(), block.outputs().end());
  for (const auto& input : block.inputs()) names.insert(input.name());
  for (const pb::Operation& op : block.operations()) {
    for (const auto& output : op.outputs()) names.insert(output.name());
    for (const auto& input : op.inputs()) {
      for (const auto& binding : input.value().arguments()) names.insert(binding.name());
    }
    for (const pb::Block& inner : op.blocks()) collect_names(inner, names);
  }
}

std::vector<pb::Value*> values_in(pb::Program& program) {
  std::vector<pb::Value*> values;
  add_attributes(program, values);
  for (auto& function : *program.mutable_functions()) {
    add_attributes(*function.mutable_value(), values);
    for (auto& block : *function.mutable_value()->mutable_block_specializations())
      add_values(*block.mutable_value(), values);
  }
  return values;
}

Value read_constant(const pb::Value& source, const WeightStore& weights) {
  Value value = mil::value_of("", mil::type_of(source.type()));
  value.storage = Storage::Constant;
  value.marks.is_inline = !source.has_blobfilevalue();
  const pb::TensorValue& tensor = source.immediatevalue().tensor();
  if (!value.is_tensor()) {
    if (tensor.strings().values_size() == 1)
      value.literal = Attr::of_text("", tensor.strings().values(0));
  } else if (value.marks.is_inline) {
    value.data = mil::data_of(value.dtype, tensor);
  } else if (const Blob* blob = weights.find(
                 {source.blobfilevalue().filename(), source.blobfilevalue().offset()})) {
    value.data = blob->data;
  }
  return value;
}

// Each type goes in the field that coremltools' backend/mil/helper.py chooses for it.
void write_constant(const Value& constant, pb::Value& target) {
  target.Clear();
  write_type(constant, *target.mutable_type());
  pb::TensorValue& tensor = *target.mutable_immediatevalue()->mutable_tensor();
  const auto fill = [&](auto* field) {
    for (const double number : loaded(constant)) field->add_values(number);
  };
  if (!constant.is_tensor()) return tensor.mutable_strings()->add_values(constant.literal->text);
  // clang-format off
  switch (constant.dtype) {
    case DType::F32: return fill(tensor.mutable_floats());
    case DType::Bool: return fill(tensor.mutable_bools());
    case DType::I16: case DType::U16: case DType::I32: return fill(tensor.mutable_ints());
    default: tensor.mutable_bytes()->set_values(std::string(constant.data.text()));
  }
  // clang-format on
}

void refer_to(const BlobPlace& place, pb::Value& target) {
  target.mutable_blobfilevalue()->set_filename(place.file_name);
  target.mutable_blobfilevalue()->set_offset(place.offset);
}

void write_type(const Value& value, pb::ValueType& target) {
  pb::TensorType& tensor = *target.mutable_tensortype();
  if (!value.is_tensor()) return tensor.set_datatype(pb::STRING);
  tensor.set_datatype(static_cast<pb::DataType>(mil::data_type_of(value.dtype)));
  tensor.set_rank(std::ssize(value.shape));
  tensor.clear_dimensions();
  for (int64_t axis = 0; axis < std::ssize(value.shape); ++axis) {
    if (std::ranges::count(value.sizing.free_axes, axis) > 0) {
      tensor.add_dimensions()->mutable_unknown();
    } else {
      tensor.add_dimensions()->mutable_constant()->set_size(value.shape[axis]);
    }
  }
}

void name_op(const std::string& name, pb::Operation& op) {
  auto& attributes = *op.mutable_attributes();
  const auto found =
      std::ranges::find_if(attributes, [](const auto& entry) { return entry.key() == "name"; });
  auto& entry = found == attributes.end() ? *attributes.Add() : *found;
  entry.set_key("name");
  write_constant(text_constant(name), *entry.mutable_value());
}

}  // namespace modelwhy::coreml::proto
