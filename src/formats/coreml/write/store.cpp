// An op from the file starts as a copy of its message, and only what differs is set.

#include <MIL.pb.h>

#include <algorithm>

#include "formats/coreml/op_types.h"
#include "formats/coreml/write/proto.h"

namespace modelwhy::coreml::proto {
namespace {

template <typename Entries>
auto* entry_named(Entries& entries, const std::string& key) {
  const auto found = std::ranges::find_if(entries, [&](auto& entry) { return entry.key() == key; });
  return found == entries.end() ? nullptr : &*found;
}

class Writer {
 public:
  Writer(const Function& function, WeightStore& weights)
      : function_(function), graph_(function.graph), weights_(weights) {}

  void write_op(const Op& op, pb::Operation& target) {
    if (op.instruction < 0) target.set_type(op.type);
    for (const Attr& attr : op.attrs) {
      if (attr.name != kCaptured) write_argument(op, attr, target);
    }
    for (int i = 0; i < std::ssize(op.outputs); ++i) {
      write_variable(op.outputs[i], i < target.outputs_size() ? *target.mutable_outputs(i)
                                                              : *target.add_outputs());
    }
    if (op.outputs.empty() || (op.instruction >= 0 && !is_new(op.outputs[0]))) return;
    name_op(graph_[op.outputs[0]].name, target);
    if (op.type != "const") return;
    auto& value = *target.add_attributes();
    value.set_key("val");
    write_weight(graph_[op.outputs[0]], *value.mutable_value());
  }

  void write_variable(ValueId id, pb::NamedValueType& target) const {
    const Value& value = graph_[id];
    target.set_name(value.name);
    const auto& sizes = target.type().tensortype().dimensions();
    const auto unknown = std::ranges::count_if(sizes, &pb::Dimension::has_unknown);
    const bool was_frozen = value.is_tensor() && unknown > std::ssize(value.sizing.free_axes);
    if (is_new(id) || !target.has_type() || was_frozen) write_type(value, *target.mutable_type());
  }

 private:
  bool is_new(ValueId id) const { return id >= function_.first_new; }

  void write_weight(const Value& constant, pb::Value& target) {
    std::optional<Blob> blob = blob_of(constant, function_.ios_version);
    if (!blob) return write_constant(constant, target);
    target.Clear();
    write_type(constant, *target.mutable_type());
    refer_to(weights_.add(std::move(*blob)), target);
  }

  void write_argument(const Op& op, const Attr& attr, pb::Operation& target) {
    const bool is_weight = family_of(op.type) == Family::Weight;
    auto* input = entry_named(*target.mutable_inputs(), attr.name);
    if (auto* part = entry_named(*target.mutable_attributes(), attr.name); is_weight && part) {
      const ValueId id = op.input(attr.name);
      if (is_new(id)) write_weight(graph_[id], *part->mutable_value());
      return;
    }
    // Before iOS 18, a compressed weight's parts are attributes.
    if (constexpr int kFirstWithInputs = 18;
        is_weight && op.instruction < 0 && function_.ios_version < kFirstWithInputs) {
      auto& part = *target.add_attributes();
      part.set_key(attr.name);
      return write_weight(graph_[op.input(attr.name)], *part.mutable_value());
    }
    if (input == nullptr) (input = target.add_inputs())->set_key(attr.name);
    auto& bindings = *input->mutable_value()->mutable_arguments();
    int position = 0;
    for (const Attr& slot : attr.type == Attr::Type::Input ? std::vector{attr} : attr.items) {
      const ValueId id = op.inputs.at(slot.integer);
      auto& binding = position < bindings.size() ? bindings[position] : *bindings.Add();
      ++position;
      if (!graph_[id].name.empty()) {
        binding.set_name(graph_[id].name);
      } else if (is_weight && is_new(id)) {
        write_weight(graph_[id], *binding.mutable_value());
      } else if (is_new(id) || !binding.has_value()) {
        write_constant(graph_[id], *binding.mutable_value());
      }
    }
  }

  const Function& function_;
  const Graph& graph_;
  WeightStore& weights_;
};

}  // namespace

void store(const Function& function, pb::Function& target, WeightStore& weights) {
  const Graph& graph = function.graph;
  Writer writer(function, weights);
  pb::Block& body = body_of(target);
  google::protobuf::RepeatedPtrField<pb::Operation> ops;
  for (const Op& op : graph.ops) {
    pb::Operation& written = *ops.Add();
    if (op.instruction >= 0) written = body.operations(op.instruction);
    writer.write_op(op, written);
  }
  body.mutable_operations()->Swap(&ops);
  body.clear_outputs();
  for (const ValueId id : graph.outputs) body.add_outputs(graph[id].name);

  google::protobuf::RepeatedPtrField<pb::NamedValueType> inputs;
  for (const ValueId id : graph.inputs) {
    const auto old = std::ranges::find(target.inputs(), graph[id].name, &pb::NamedValueType::name);
    pb::NamedValueType& written = *inputs.Add();
    if (old != target.inputs().end()) written = *old;
    writer.write_variable(id, written);
  }
  target.mutable_inputs()->Swap(&inputs);
}

}  // namespace modelwhy::coreml::proto
