#include "formats/executorch/method_writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/executorch/container.h"
#include "formats/executorch/memory_plan.h"
#include "formats/executorch/scalar_types.h"
#include "formats/executorch/views.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

using flatbuffers::Offset;
using Type = Attr::Type;

class MethodWriter {
 public:
  MethodWriter(const Graph& graph, ProgramParts& parts)
      : graph_(graph),
        flow_(graph),
        plan_(plan_memory(graph, flow_)),
        parts_(parts),
        builder_(parts.builder) {}

  Offset<fb::ExecutionPlan> write() {
    // States first, as the exporter has them; an app may look one up by name.
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
      if (graph_[id].storage == Storage::State) index_of(id);
    }
    const std::vector<int32_t> inputs = indices_of(graph_.inputs);
    find_labels();
    number_delegates();
    std::vector<Offset<fb::Instruction>> instructions;
    for (const Op& op : graph_.ops) {
      if (has_instruction(op)) instructions.push_back(write_instruction(op));
      if (op.kind == Kind::Join) list_parts(op);
    }
    const std::vector<int32_t> outputs = indices_of(graph_.outputs);
    const std::vector chains = {fb::CreateChainDirect(builder_, &inputs, &outputs, &instructions)};

    Ints arenas = graph_.arena_bytes;
    arenas.resize(std::max<size_t>(arenas.size(), plan_.bytes > 0 ? kActivationArena + 1 : 1));
    if (arenas.size() > kActivationArena) arenas[kActivationArena] = plan_.bytes;
    Offset<fb::ContainerMetadata> trees;
    if (graph_.metadata.contains("input_tree")) {
      trees = fb::CreateContainerMetadataDirect(builder_, graph_.metadata.at("input_tree").c_str(),
                                                graph_.metadata.at("output_tree").c_str());
    }
    return fb::CreateExecutionPlanDirect(builder_, graph_.name.c_str(), trees, &values_, &inputs,
                                         &outputs, &chains, &operators_, &delegates_, &arenas);
  }

 private:
  bool has_instruction(const Op& op) const {
    return op.kind == Kind::View ? view_needs_instruction(graph_, flow_, op)
                                 : op.kind != Kind::Label && op.kind != Kind::Join;
  }

  void find_labels() {
    int32_t count = 0;
    for (const Op& op : graph_.ops) {
      if (op.kind == Kind::Label) labels_[op.integer("label")] = count;
      if (has_instruction(op)) ++count;
    }
  }

  // The parts and then the whole, in a list that no instruction takes. It is for plan_verifier.cpp.
  void list_parts(const Op& join) {
    std::vector<int32_t> tensors = indices_of(join.inputs);
    tensors.push_back(index_of(join.result()));
    add_value(fb::CreateTensorListDirect(builder_, &tensors));
  }

  template <typename Table>
  int32_t add_value(Offset<Table> table) {
    values_.push_back(
        fb::CreateEValue(builder_, fb::KernelTypesTraits<Table>::enum_value, table.Union()));
    return static_cast<int32_t>(values_.size() - 1);
  }

  // One table for all tensors with one root, which is how plan_verifier.cpp knows a view.
  Offset<fb::AllocationDetails> allocation(ValueId id) {
    const ValueId root = flow_.root(id);
    const Value& owner = graph_[root];
    if (owner.memory.arena == 0 && !plan_.offsets.contains(root)) return {};
    const uint64_t offset = owner.memory.arena == 0 ? plan_.offsets.at(root) : owner.memory.offset;
    Offset<fb::AllocationDetails>& place = places_[root];
    if (!place.IsNull()) return place;
    return place = fb::CreateAllocationDetails(
               builder_, owner.memory.arena == 0 ? kActivationArena : owner.memory.arena,
               offset & UINT32_MAX, offset >> 32);
  }

  int32_t add_tensor(ValueId id) {
    const Value& value = graph_[id];
    const Value& owner = graph_[flow_.root(id)];
    const OpId producer = flow_.producer(id);
    const bool borrows = producer != kNoOp && graph_.ops[producer].kind == Kind::View &&
                         has_instruction(graph_.ops[producer]);
    const bool external = !value.key.empty() &&
                          (value.storage == Storage::External || value.storage == Storage::State);
    uint32_t data = 0;
    if (owner.is_constant() && !borrows && owner.bytes() > 0) {
      data = parts_.constants.add(owner.data.slice(0, owner.bytes(), "a constant"));
    } else if (value.storage == Storage::State && !value.data.empty() && !external) {
      data = parts_.initial_states.add(value.data);
    }
    Offset<fb::ExtraTensorInfo> extra;
    if (!value.name.empty()) {
      using Location = fb::TensorDataLocation;
      extra = fb::CreateExtraTensorInfoDirect(builder_, 0, value.name.c_str(),
                                              external ? Location::EXTERNAL : Location::SEGMENT);
    }
    const Ints shape = value.logical_shape();
    const Ints order = value.dim_order.empty() ? identity_order(shape.size()) : value.dim_order;
    const std::vector<int32_t> sizes(shape.begin(), shape.end());
    const std::vector<uint8_t> dim_order(order.begin(), order.end());
    const auto place = borrows ? Offset<fb::AllocationDetails>() : allocation(id);
    return add_value(fb::CreateTensorDirect(
        builder_, static_cast<fb::ScalarType>(scalar_type_of(value.dtype)), 0, &sizes, &dim_order,
        false, data, place, 0,
        value.dynamic ? fb::TensorShapeDynamism::DYNAMIC_BOUND : fb::TensorShapeDynamism::STATIC,
        extra));
  }

  int32_t index_of(ValueId id) {
    if (const auto found = indices_.find(id); found != indices_.end()) return found->second;
    const Value& value = graph_[id];
    if (value.memory.overwrites != kNoValue) {
      const Value& target = graph_[value.memory.overwrites];
      if (value.dtype == target.dtype && value.shape == target.shape &&
          value.dim_order == target.dim_order) {
        return indices_[id] = index_of(value.memory.overwrites);
      }
    }
    return indices_[id] = value.is_tensor() ? add_tensor(id) : add_literal(*value.literal);
  }

  std::vector<int32_t> indices_of(const std::vector<ValueId>& ids) {
    std::vector<int32_t> indices;
    indices.reserve(ids.size());
    for (const ValueId id : ids) indices.push_back(index_of(id));
    return indices;
  }

  int32_t add_literal(const Attr& attr) {
    std::vector<double> reals;
    std::vector<uint8_t> flags;
    switch (attr.type) {
      case Type::Bool:
        return add_value(fb::CreateBool(builder_, attr.integer != 0));
      case Type::Int:
        return add_value(fb::CreateInt(builder_, attr.integer));
      case Type::Float: {
        builder_.ForceDefaults(true);  // or -0.0, which equals the default, would lose its sign
        const auto real = fb::CreateDouble(builder_, attr.real);
        builder_.ForceDefaults(false);
        return add_value(real);
      }
      case Type::Text:
        return add_value(fb::CreateString(builder_, builder_.CreateString(attr.text)));
      case Type::FloatList:
        for (const Attr& item : attr.items) reals.push_back(item.real);
        return add_value(fb::CreateDoubleListDirect(builder_, &reals));
      case Type::BoolList:
        for (const Attr& item : attr.items) flags.push_back(item.integer);
        return add_value(fb::CreateBoolListDirect(builder_, &flags));
      default:
        return add_value(fb::CreateNull(builder_));
    }
  }

  int32_t argument(const Op& op, const Attr& attr) {
    if (attr.type == Type::Input) return index_of(op.inputs.at(attr.integer));
    if (attr.type == Type::Output) return index_of(op.outputs.at(attr.integer));
    if (attr.type == Type::Int) {
      const auto [entry, is_new] = integers_.try_emplace(attr.integer);
      return is_new ? entry->second = add_literal(attr) : entry->second;
    }
    if (attr.type != Type::IntList && attr.type != Type::TensorList &&
        attr.type != Type::OptionalTensorList) {
      return add_literal(attr);
    }
    std::vector<int32_t> items;
    for (const Attr& item : attr.items) {
      items.push_back(item.type == Type::None && attr.type == Type::OptionalTensorList
                          ? -1
                          : argument(op, item));
    }
    if (attr.type == Type::TensorList)
      return add_value(fb::CreateTensorListDirect(builder_, &items));
    if (attr.type == Type::OptionalTensorList)
      return add_value(fb::CreateOptionalTensorListDirect(builder_, &items));
    const Ints wide(items.begin(), items.end());
    return add_value(fb::CreateIntListDirect(builder_, &wide));
  }

  Offset<fb::KernelCall> kernel_call(const Op& op, const std::string& name,
                                     const std::vector<Attr>& attrs) {
    const auto [entry, is_new] = operator_numbers_.try_emplace(name, operators_.size());
    if (is_new) {
      const size_t dot = std::min(name.find('.'), name.size());
      const std::string overload = dot < name.size() ? name.substr(dot + 1) : "";
      operators_.push_back(
          fb::CreateOperatorDirect(builder_, name.substr(0, dot).c_str(), overload.c_str()));
    }
    std::vector<int32_t> arguments;
    arguments.reserve(attrs.size());
    for (const Attr& attr : attrs) arguments.push_back(argument(op, attr));
    return fb::CreateKernelCallDirect(builder_, entry->second, &arguments);
  }

  // Delegates load in this order, and each holds its weights twice for a moment. That adds least to
  // the peak while most of the others are still to come.
  void number_delegates() {
    std::vector<const Op*> calls;
    for (const Op& op : graph_.ops) {
      if (op.kind == Kind::Delegate) calls.push_back(&op);
    }
    std::ranges::stable_sort(calls, std::greater(),
                             [](const Op* call) { return call->payload->weight_bytes; });
    for (const Op* call : calls) delegate_number(*call);
  }

  int32_t delegate_number(const Op& op) {
    const auto [entry, is_new] = delegate_numbers_.try_emplace(op.payload.get(), delegates_.size());
    if (!is_new) return entry->second;
    std::vector<Offset<fb::CompileSpec>> specs;
    for (const auto& [key, value] : op.payload->options) {
      const auto bytes = builder_.CreateVector(value.data(), value.size());
      specs.push_back(fb::CreateCompileSpec(builder_, builder_.CreateString(key), bytes));
    }
    const auto data = fb::CreateBackendDelegateDataReference(
        builder_, fb::DataLocation::SEGMENT,
        ProgramParts::kFirstPayloadSegment + parts_.payloads.size());
    parts_.payloads.emplace_back(op.payload->data, op.backend == kXnnpackBackend);
    delegates_.push_back(
        fb::CreateBackendDelegateDirect(builder_, op.backend.c_str(), data, &specs));
    return entry->second;
  }

  Offset<fb::DelegateCall> delegate_call(const Op& op) {
    std::vector<int32_t> arguments;
    std::vector<Offset<fb::DelegateScratch>> scratch;
    for (const Attr& attr : op.attrs) {
      if (attr.name == "scratch") {
        const ValueId space = op.outputs.at(attr.integer);
        scratch.push_back(
            fb::CreateDelegateScratch(builder_, allocation(space), graph_[space].bytes()));
      } else {
        arguments.push_back(argument(op, attr));
      }
    }
    return fb::CreateDelegateCallDirect(builder_, delegate_number(op), &arguments,
                                        scratch.empty() ? nullptr : &scratch);
  }

  template <typename Table>
  Offset<fb::Instruction> instruction(Offset<Table> body) {
    return fb::CreateInstruction(builder_, fb::InstructionArgumentsTraits<Table>::enum_value,
                                 body.Union());
  }

  Offset<fb::Instruction> write_instruction(const Op& op) {
    if (op.kind == Kind::Delegate) return instruction(delegate_call(op));
    if (op.kind == Kind::Free)
      return instruction(fb::CreateFreeCall(builder_, index_of(op.inputs[0])));
    if (op.kind == Kind::Jump) {
      return instruction(fb::CreateJumpFalseCall(builder_, argument(op, op.attrs.at(0)),
                                                 labels_.at(op.integer("label"))));
    }
    if (op.kind == Kind::Move) {
      const int32_t from = index_of(op.inputs[0]);
      return instruction(fb::CreateMoveCall(builder_, from, index_of(op.outputs[0])));
    }
    if (op.kind == Kind::View && op.attrs.empty()) {
      return instruction(kernel_call(op, std::string(kViewKernel),
                                     {Attr::of_slot(Type::Input, 0),
                                      Attr::of_ints("size", graph_[op.outputs[0]].logical_shape()),
                                      Attr::of_slot(Type::Output, 0)}));
    }
    return instruction(kernel_call(op, op.name, op.attrs));
  }

  const Graph& graph_;
  const Dataflow flow_;
  const MemoryPlan plan_;
  ProgramParts& parts_;
  flatbuffers::FlatBufferBuilder& builder_;
  std::vector<Offset<fb::EValue>> values_;
  std::vector<Offset<fb::Operator>> operators_;
  std::vector<Offset<fb::BackendDelegate>> delegates_;
  std::map<ValueId, int32_t> indices_;
  std::map<ValueId, Offset<fb::AllocationDetails>> places_;
  std::map<int64_t, int32_t> integers_;
  std::map<int64_t, int32_t> labels_;
  std::map<std::string, int32_t> operator_numbers_;
  std::map<const Payload*, int32_t> delegate_numbers_;
};

}  // namespace

Offset<fb::ExecutionPlan> write_method(const Graph& graph, ProgramParts& parts) {
  return MethodWriter(graph, parts).write();
}

}  // namespace modelwhy::executorch
