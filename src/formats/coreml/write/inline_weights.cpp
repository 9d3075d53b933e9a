// This repair works on the protobuf, so that it reaches the blocks of loops and branches too.

#include "formats/coreml/write/inline_weights.h"

#include <MIL.pb.h>

#include <algorithm>

#include "formats/coreml/op_types.h"
#include "formats/coreml/read/fields.h"
#include "formats/coreml/read/mil_proto.h"
#include "formats/coreml/write/proto.h"

namespace modelwhy::coreml {

// coremltools itself keeps booleans in the program, and wide integers too before iOS 18.
bool belongs_in_weight_file(const Value& value) {
  constexpr int64_t kLeastElements = 1024;
  const bool is_storable =
      value.dtype != DType::Bool && (is_float(value.dtype) || bits_of(value.dtype) <= 8);
  return value.marks.is_inline && value.is_tensor() && is_storable &&
         value.elements() >= kLeastElements;
}

namespace proto {
namespace {

struct Inline {
  pb::Value* value;
  Blob blob;
  // For an argument of an ordinary op, which takes no blob: the op, and what holds `value`.
  pb::Block* block = nullptr;
  const pb::Operation* op = nullptr;
  pb::Argument::Binding* binding = nullptr;
};

struct Search {
  const WeightStore& weights;
  int ios_version;
  std::vector<Inline> found;
  bool has_large = false;

  void consider(Inline place) {
    if (!place.value->has_immediatevalue() || has_unknown_fields(*place.value)) return;
    const Value constant = read_constant(*place.value, weights);
    const std::optional<Blob> blob = blob_of(constant, ios_version);
    if (!blob) return;
    has_large |= belongs_in_weight_file(constant);
    place.blob = *blob;
    found.push_back(std::move(place));
  }

  void look_in(pb::Block& block) {
    for (pb::Operation& op : *block.mutable_operations()) {
      const Family family = family_of(op.type());
      for (auto& attribute : *op.mutable_attributes()) {
        if (family == Family::Weight || op.type() == "const") consider({attribute.mutable_value()});
      }
      for (auto& input : *op.mutable_inputs()) {
        for (auto& binding : *input.mutable_value()->mutable_arguments()) {
          if (!binding.has_value() || family == Family::Unknown) continue;
          consider({binding.mutable_value(),
                    {},
                    &block,
                    &op,
                    family == Family::Weight ? nullptr : &binding});
        }
      }
      for (pb::Block& inner : *op.mutable_blocks()) look_in(inner);
    }
  }
};

// Puts the argument in a `const` op of its own, just before the op that takes it.
void hoist(const Inline& place, const std::string& name) {
  pb::Operation& constant = *place.block->add_operations();
  constant.set_type("const");
  name_op(name, constant);
  constant.add_outputs()->set_name(name);
  *constant.mutable_outputs(0)->mutable_type() = place.value->type();
  auto& attribute = *constant.add_attributes();
  attribute.set_key("val");
  *attribute.mutable_value() = *place.value;
  place.binding->set_name(name);
  auto& ops = *place.block->mutable_operations();
  std::rotate(std::find(ops.pointer_begin(), ops.pointer_end(), place.op), ops.pointer_end() - 1,
              ops.pointer_end());
}

}  // namespace

size_t move_inline_weights(pb::Function& function, WeightStore& weights) {
  Search search{weights, mil::from_proto("", function).ios_version};
  if (search.ios_version == 0) return 0;  // an op set that is not known
  search.look_in(body_of(function));
  if (!search.has_large) return 0;
  std::set<std::string> names;
  collect_names(body_of(function), names);
  for (const auto& input : function.inputs()) names.insert(input.name());
  for (const Inline& place : search.found) {
    refer_to(weights.add(place.blob), *place.value);
    if (place.binding != nullptr)
      hoist(place, unique_name(names, "weight_" + std::to_string(names.size())));
  }
  return search.found.size();
}

}  // namespace proto
}  // namespace modelwhy::coreml
