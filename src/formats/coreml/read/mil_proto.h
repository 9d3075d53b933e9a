#pragma once

#include <string>

#include "formats/coreml/read/mil.h"

namespace CoreML::Specification::MILSpec {
class Function;
class TensorValue;
class ValueType;
}  // namespace CoreML::Specification::MILSpec

namespace modelwhy::coreml::mil {

Type type_of(const CoreML::Specification::MILSpec::ValueType& type);
Bytes data_of(DType dtype, const CoreML::Specification::MILSpec::TensorValue& tensor);
// The protobuf's number for one of the types that MIL has.
int data_type_of(DType dtype);

// The result refers to `function`.
Function from_proto(const std::string& name,
                    const CoreML::Specification::MILSpec::Function& function,
                    bool with_weights = false);

}  // namespace modelwhy::coreml::mil
