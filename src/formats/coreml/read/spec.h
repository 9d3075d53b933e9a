#pragma once

#include <string>

#include "formats/coreml/read/builder.h"
#include "formats/coreml/read/folder.h"

namespace CoreML::Specification {
class ModelDescription;
}

namespace modelwhy::coreml {

// The inputs of the function `name`, without its states.
std::vector<Input> described_inputs(const CoreML::Specification::ModelDescription& description,
                                    const std::string& name);

// A protobuf has no magic number. This looks for the two fields with which a model begins.
bool looks_like_spec(const Bytes& file);

// Adds the stages of a `Model` protobuf, which is what an .mlmodel holds. `folder` is the one that
// holds the file.
void add_spec(Builder& builder, const Bytes& file, const Folder& folder);

// "treeEnsembleRegressor" for 302, the number of that field of `Model`.
std::string model_type_name(uint32_t field_number);

// Adds a model without layers as one op, for the sake of the pipeline around it.
void add_opaque_stage(Builder& builder, const std::string& type, Stage stage,
                      const std::vector<Input>& outputs);

}  // namespace modelwhy::coreml
