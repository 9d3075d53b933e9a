#include "formats/coreml/read/mil_proto.h"

#include <MIL.pb.h>

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/literals.h"
#include "formats/coreml/read/newer.h"

namespace modelwhy::coreml::mil {
namespace {

namespace milspec = CoreML::Specification::MILSpec;

const std::map<int, DType>& data_types() {
  static const std::map<int, DType> dtypes = {
      {milspec::BOOL, DType::Bool},        {milspec::FLOAT16, DType::F16},
      {milspec::FLOAT32, DType::F32},      {milspec::FLOAT64, DType::F64},
      {milspec::BFLOAT16, DType::BF16},    {milspec::INT4, DType::I4},
      {milspec::INT8, DType::I8},          {milspec::INT16, DType::I16},
      {milspec::INT32, DType::I32},        {milspec::INT64, DType::I64},
      {milspec::UINT1, DType::U1},         {milspec::UINT2, DType::U2},
      {milspec::UINT3, DType::U3},         {milspec::UINT4, DType::U4},
      {milspec::UINT6, DType::U6},         {milspec::UINT8, DType::U8},
      {milspec::UINT16, DType::U16},       {milspec::UINT32, DType::U32},
      {milspec::UINT64, DType::U64},       {milspec::FLOAT8E4M3FN, DType::F8E4M3FN},
      {milspec::FLOAT8E5M2, DType::F8E5M2}};
  return dtypes;
}

Type tensor_type(const milspec::TensorType& tensor) {
  if (tensor.datatype() == milspec::STRING) return {.form = Type::Form::Text};
  const auto found = data_types().find(tensor.datatype());
  if (found == data_types().end() || tensor.rank() < 0) return {.form = Type::Form::Other};
  require_within_limit(tensor.dimensions_size(), kHighestRank, "axes");
  Type type{.dtype = found->second};
  for (const milspec::Dimension& size : tensor.dimensions()) {
    type.shape.push_back(size.has_constant() ? static_cast<int64_t>(size.constant().size()) : -1);
  }
  return type;
}

Literal literal_of(const milspec::Value& value, bool with_weights) {
  Literal literal{.type = type_of(value.type())};
  const milspec::TensorValue& tensor = value.immediatevalue().tensor();
  if (value.has_blobfilevalue()) {
    literal.blob_path = value.blobfilevalue().filename();
    literal.blob_offset = value.blobfilevalue().offset();
  } else if (tensor.strings().values_size() > 0) {
    literal.tree = Attr::of_text("", tensor.strings().values(0));
  } else if (literal.type.form == Type::Form::Tensor &&
             (element_count(literal.type.shape) <= kMostKeptElements || with_weights)) {
    literal.data = data_of(literal.type.dtype, tensor);
  }
  return literal;
}

template <typename NamedTypes>
std::vector<Variable> variables_of(const NamedTypes& named_types) {
  std::vector<Variable> variables;
  for (const milspec::NamedValueType& named : named_types) {
    variables.push_back({named.name(), type_of(named.type())});
  }
  return variables;
}

Block ends_of(const milspec::Block& source) {
  return {.inputs = variables_of(source.inputs()),
          .outputs = {source.outputs().begin(), source.outputs().end()}};
}

Operation operation_of(const milspec::Operation& source, bool with_weights) {
  Operation op{.type = source.type(), .outputs = variables_of(source.outputs())};
  for (const auto& input : source.inputs()) {
    for (const milspec::Argument::Binding& binding : input.value().arguments()) {
      op.arguments[input.key()].push_back(
          binding.has_value() ? Binding{.literal = literal_of(binding.value(), with_weights)}
                              : Binding{.name = binding.name()});
    }
  }
  for (const auto& attribute : source.attributes()) {
    if (attribute.key() != "name")
      op.attributes[attribute.key()] = literal_of(attribute.value(), with_weights);
  }
  for (const milspec::Block& inner : source.blocks()) {
    Block& block = op.blocks.emplace_back(ends_of(inner));
    for (const milspec::Operation& operation : inner.operations())
      block.operations.push_back(operation_of(operation, with_weights));
  }
  return op;
}

}  // namespace

Type type_of(const milspec::ValueType& type) {
  if (type.has_tensortype()) return tensor_type(type.tensortype());
  if (!type.has_statetype()) return {.form = Type::Form::Other};
  Type state = type_of(type.statetype().wrappedtype());
  state.form = Type::Form::State;
  return state;
}

Bytes data_of(DType dtype, const milspec::TensorValue& tensor) {
  const auto encoded = [&](const auto& field) {
    return data_of_numbers(dtype, {field.values().begin(), field.values().end()});
  };
  if (tensor.has_bytes()) {
    return Bytes::copy(tensor.bytes().values().data(), tensor.bytes().values().size());
  }
  if (dtype == DType::F32 && tensor.has_floats()) {
    return Bytes::copy(tensor.floats().values().data(),
                       tensor.floats().values_size() * sizeof(float));
  }
  if (dtype > DType::F64 || dtype == DType::I4) return {};
  if (tensor.has_floats()) return encoded(tensor.floats());
  if (tensor.has_ints()) return encoded(tensor.ints());
  if (tensor.has_bools()) return encoded(tensor.bools());
  return tensor.has_longints() ? encoded(tensor.longints()) : encoded(tensor.doubles());
}

int data_type_of(DType dtype) {
  return std::ranges::find(data_types(), dtype, &std::pair<const int, DType>::second)->first;
}

Function from_proto(const std::string& name, const milspec::Function& function, bool with_weights) {
  const auto body = std::ranges::find_if(function.block_specializations(), [&](const auto& entry) {
    return entry.key() == function.opset();
  });
  if (body == function.block_specializations().end()) {
    fail("function '{}' has no body for its op set '{}'", name, function.opset());
  }
  Function result{.name = name, .body = ends_of(body->value())};
  result.stream_body = [&block = body->value(), with_weights](const auto& take) {
    for (const milspec::Operation& operation : block.operations())
      take(operation_of(operation, with_weights));
  };
  result.body.inputs = variables_of(function.inputs());
  result.ios_version = ios_version_of(function.opset());
  return result;
}

}  // namespace modelwhy::coreml::mil
