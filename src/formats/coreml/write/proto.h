#pragma once

#include "formats/coreml/write/function.h"
#include "formats/coreml/write/weight_store.h"

namespace CoreML::Specification {
class ModelDescription;
namespace MILSpec {
class Block;
class Function;
class Operation;
class Program;
class Value;
class ValueType;
}  // namespace MILSpec
}  // namespace CoreML::Specification

// The steps between a Function and its protobuf, for package.cpp.
namespace modelwhy::coreml::proto {

namespace pb = CoreML::Specification::MILSpec;

// values.cpp
pb::Block& body_of(pb::Function& function);
// The names that a block and those inside it define, read or return.
void collect_names(const pb::Block& block, std::set<std::string>& names);
// Every constant of the program, wherever it stands.
std::vector<pb::Value*> values_in(pb::Program& program);
Value read_constant(const pb::Value& source, const WeightStore& weights);
void write_constant(const Value& constant, pb::Value& target);
void refer_to(const BlobPlace& place, pb::Value& target);
void write_type(const Value& value, pb::ValueType& target);
void name_op(const std::string& name, pb::Operation& op);

Function lift(const std::string& name, pb::Function& source, const std::vector<Input>& described,
              const std::map<std::string, Ints>& shapes, const WeightStore& weights);
void store(const Function& function, pb::Function& target, WeightStore& weights);
// Makes the description list the function's inputs, outputs and states.
void describe(const Function& function, CoreML::Specification::ModelDescription& description);

// Returns how many constants went to the weight file.
size_t move_inline_weights(pb::Function& function, WeightStore& weights);

}  // namespace modelwhy::coreml::proto
