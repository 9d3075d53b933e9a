#include "formats/executorch/xnn_reader.h"

#include <unordered_map>

#include "base/sha256.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/unknown_parts.h"
#include "formats/executorch/xnn_schema.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

using Role = NodeField::Role;
using Scheme = Quantization::Scheme;

constexpr uint16_t kLongestHeader = 30;

struct Blob {
  explicit Blob(const Bytes& whole) : flatbuffer(whole) {
    if (whole.has_at(4, "XH00")) {
      const auto field = [&](int offset) {
        return whole.read<uint32_t>(offset, "an XNNPACK header");
      };
      flatbuffer = whole.slice(field(10), field(14), "an XNNPACK graph");
      constants =
          whole.slice(field(18), whole.read<uint64_t>(22, "an XNNPACK header"), "its constants");
    }
    const bool is_newer = has_identifier(flatbuffer, 4, "XH") ||
                          (has_identifier(flatbuffer, 4, "XN") && !flatbuffer.has_at(4, "XN00") &&
                           !flatbuffer.has_at(4, "XN01"));
    if (!whole.empty() && !is_newer)
      graph = &verified_root<xnn::XNNGraph>(flatbuffer, "an XNNPACK graph");
  }

  std::vector<const xnn::XNode*> nodes() const {
    return items_of(graph != nullptr ? graph->xnodes() : nullptr);
  }

  Bytes flatbuffer;
  std::optional<Bytes> constants;
  const xnn::XNNGraph* graph = nullptr;  // none if its format or its place is unknown
};

const xnn::XNNTensorValue& tensor_of(const xnn::XValue& value) {
  const auto* quantized = value.xvalue_union_as_XNNQuantizedTensorValue();
  return required(
      quantized != nullptr ? quantized->tensor_value() : value.xvalue_union_as_XNNTensorValue(),
      "an XNNPACK tensor");
}

std::string_view type_of(const xnn::XNode& node) {
  const std::string_view name = xnn::EnumNameXNodeUnion(node.xnode_union_type());
  return name.starts_with("XNN") ? name.substr(3) : name;
}

bool is_of_unknown_kind(const xnn::XValue& value) {
  const auto* quantized = value.xvalue_union_as_XNNQuantizedTensorValue();
  return value.xvalue_union_type() > xnn::XValueUnion::MAX ||
         (quantized != nullptr && quantized->quant_params_type() > xnn::XNNQuantParams::MAX);
}

class NodeReader {
 public:
  NodeReader(const XnnCall& call, ValueTable& table, Graph& graph)
      : call_(call), blob_(call.blob), table_(table), graph_(graph) {}

  void read() {
    for (const xnn::XValue* value : items_of(blob_.graph->xvalues())) {
      const xnn::XNNTensorValue& tensor = tensor_of(*value);
      declared_[tensor.id_out()] = value;
      if ((tensor.flags() & kXnnInputFlag) != 0) defined_[tensor.id_out()] = argument(*value);
    }
    int32_t position = 0;
    for (const xnn::XNode* node : items_of(blob_.graph->xnodes())) read_node(*node, position++);
  }

 private:
  struct Constant {
    Bytes data;
    std::string key;
    bool external = false;
  };

  Constant constant(uint32_t index) const {
    if (!blob_.constants) {
      const auto* buffer = item_of(blob_.graph->constant_buffer(), index, "XNNPACK constant");
      return {bytes_of(buffer->storage(), blob_.flatbuffer)};
    }
    const auto* entry = item_of(blob_.graph->constant_data(), index, "XNNPACK constant");
    const std::string key = text_of(entry->named_key());
    if (key.empty()) return {blob_.constants->slice(entry->offset(), entry->size(), "a constant")};
    if (call_.own_data.contains(key)) return {call_.own_data.at(key), key};
    return {call_.external_data.contains(key) ? call_.external_data.at(key) : Bytes(), key, true};
  }

  template <typename Parameters>
  Quantization with_scales(Quantization quantization, const Parameters& parameters) const {
    quantization.axis = parameters.channel_dim();
    if (parameters.scale_buffer_idx() == 0) {
      quantization.scale_count = static_cast<int64_t>(size_of(parameters.scale()));
      quantization.scales = Bytes::of(items_of(parameters.scale()));
      return quantization;
    }
    const Constant scales = constant(parameters.scale_buffer_idx());
    quantization.scale_count = parameters.num_scales();
    quantization.scales = scales.data;
    quantization.scales_are_external = scales.external;
    quantization.scales_key = scales.key.empty() ? "scale_" + sha256_hex(scales.data) : scales.key;
    return quantization;
  }

  std::optional<Quantization> quantization_of(const xnn::XValue& value) const {
    const auto* quantized = value.xvalue_union_as_XNNQuantizedTensorValue();
    if (quantized == nullptr) return {};
    if (const auto* whole = quantized->quant_params_as_PerTensorQuant()) {
      return Quantization{.scale = whole->scale(), .zero_point = whole->zero_point()};
    }
    if (const auto* channels = quantized->quant_params_as_PerChannelQuant()) {
      return with_scales({.scheme = Scheme::PerChannel}, *channels);
    }
    if (const auto* blocks = quantized->quant_params_as_PerChannelGroupQuant()) {
      return with_scales({.scheme = Scheme::PerBlock, .block_size = blocks->group_size()}, *blocks);
    }
    const auto& tokens = required(quantized->quant_params_as_PerTokenDynamicQuant(), "a scale");
    return Quantization{.scheme = Scheme::Dynamic, .axis = tokens.num_nonbatch_dims()};
  }

  Value declared_type(const xnn::XValue& value) const {
    const xnn::XNNTensorValue& tensor = tensor_of(value);
    Value type{.dtype = dtype_from(tensor.datatype()).value(),
               .shape = ints_of(tensor.dims()),
               .quantization = quantization_of(value)};
    element_count(type.shape);
    return type;
  }

  // ExecuTorch's tensors have no scales, so the first blob to read one gives it its own.
  ValueId argument(const xnn::XValue& value) {
    const ValueId id = table_.read(call_.arguments.at(tensor_of(value).external_id()));
    Value wanted = graph_[id];
    wanted.quantization = quantization_of(value);
    if (!graph_[id].quantization) graph_[id].quantization = wanted.quantization;
    if (wanted.same_quantization(graph_[id])) return id;
    if (wanted.dynamic) graph_.rewrite_obstacle = "it reads a dynamic tensor under two scales";
    const ValueId view = graph_.add({.dtype = wanted.dtype,
                                     .shape = wanted.shape,
                                     .dim_order = wanted.dim_order,
                                     .dynamic = wanted.dynamic,
                                     .quantization = wanted.quantization});
    graph_.ops.push_back(view_op(id, view));
    return view;
  }

  const xnn::XValue& declaration(uint32_t id) const {
    const auto found = declared_.find(id);
    if (found == declared_.end()) fail("damaged: an XNNPACK node uses unknown value {}", id);
    return *found->second;
  }

  ValueId input(uint32_t id) {
    if (const auto found = defined_.find(id); found != defined_.end()) return found->second;
    const xnn::XValue& declared = declaration(id);
    const uint32_t index = tensor_of(declared).constant_buffer_idx();
    if (index == 0) fail("damaged: an XNNPACK node reads value {} before it is written", id);
    Value value = declared_type(declared);
    const Constant contents = constant(index);
    value.data = contents.data;
    value.key = contents.key;
    if (!contents.external) value.data.slice(0, value.bytes(), "an XNNPACK constant");
    value.storage = contents.external ? Storage::External : Storage::Constant;
    value.marks.inside_delegate = contents.external;
    held_.insert(graph_.add(std::move(value)));
    return defined_[id] = *held_.rbegin();
  }

  ValueId output(uint32_t id, const Op& op) {
    const xnn::XValue& declared = declaration(id);
    Value value = declared_type(declared);
    if ((tensor_of(declared).flags() & kXnnOutputFlag) != 0) {
      const ValueId result =
          table_.write(call_.arguments.at(tensor_of(declared).external_id()), op);
      graph_[result].quantization = value.quantization;
      return defined_[id] = result;
    }
    // The blob's own dims are those of the export's example, and [1] for a scalar.
    value.dynamic = std::ranges::any_of(op.inputs, [&](ValueId in) { return graph_[in].dynamic; });
    try {
      const Ints shape = node_output_shape(graph_, op);
      element_count(shape);
      value.shape = shape;
    } catch (const Error& error) {
      graph_.rewrite_obstacle = fmt::format("its shapes do not agree ({})", error.what());
    }
    return defined_[id] = graph_.add(std::move(value));
  }

  void read_node(const xnn::XNode& node, int32_t position) {
    Op op = xnn_op(find_node_type(type_of(node))->xnn, {});
    op.instruction = call_.instruction;
    op.node = position;
    const auto& table =
        required(static_cast<const flatbuffers::Table*>(node.xnode_union()), "a node");
    // Concatenate2 to Concatenate5 share one table, whose spare ids hold anything.
    const size_t most_inputs = op.kind == Kind::Concat ? op.type.back() - '0' : SIZE_MAX;
    std::vector<uint32_t> outputs;
    for (const auto& [name, role, slot] : fields_of(node.xnode_union_type())) {
      if (role == Role::Ints) {
        const auto* list = table.GetPointer<const flatbuffers::Vector<uint32_t>*>(slot);
        op.attrs.push_back(Attr::of_ints(std::string(name), ints_of(list)));
      } else if (role == Role::Float) {
        op.attrs.push_back(Attr::of_float(std::string(name), table.GetField<float>(slot, 0)));
      } else if (const auto number = table.GetField<uint32_t>(slot, 0); role == Role::Output) {
        outputs.push_back(number);
      } else if (role == Role::Int) {
        if (name != "num_dims") op.attrs.push_back(Attr::of_int(std::string(name), number));
      } else if ((name != "bias_id" || number != kNoXnnId) && op.inputs.size() < most_inputs) {
        op.inputs.push_back(input(number));
      }
    }
    if (const auto* clamp = node.output_min_max()) {
      op.attrs.push_back(Attr::of_float("output_min", clamp->output_min()));
      op.attrs.push_back(Attr::of_float("output_max", clamp->output_max()));
    }
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      // Runtimes before 1.4.1 free a held constant that they go on reading, such as PReLU's slope,
      // so those that can be arguments become arguments. A batched product may pack its own.
      Value& value = graph_[op.inputs[slot]];
      if (held_.contains(op.inputs[slot]) && !is_packed_at_load(graph_, op, slot) &&
          (value.quantization || op.kind == Kind::MatMul)) {
        value.marks.inside_delegate = true;
      }
    }
    for (const uint32_t id : outputs) op.outputs.push_back(output(id, op));
    graph_.ops.push_back(std::move(op));
  }

  const XnnCall& call_;
  Blob blob_;
  ValueTable& table_;
  Graph& graph_;
  std::unordered_map<uint32_t, const xnn::XValue*> declared_;
  std::unordered_map<uint32_t, ValueId> defined_;
  std::set<ValueId> held_;  // the blob's own constants
};

}  // namespace

std::string xnn_obstacle(const XnnCall& call, const ValueTable& table) {
  const Blob blob(call.blob);
  if (blob.graph == nullptr) return "its format is unknown";
  for (const xnn::XNode* node : items_of(blob.graph->xnodes())) {
    if (find_node_type(type_of(*node)) == nullptr) {
      return fmt::format("it has a node of unknown kind {}",
                         static_cast<int>(node->xnode_union_type()));
    }
  }
  for (const xnn::XValue* value : items_of(blob.graph->xvalues())) {
    if (is_of_unknown_kind(*value)) return "it has a value of unknown kind";
    const xnn::XNNTensorValue& tensor = tensor_of(*value);
    const auto dtype = dtype_from(tensor.datatype());
    if (!dtype || tensor.dq_datatype() != xnn::XNNDatatype::xnn_datatype_invalid) {
      return "it has a tensor type that is not read";
    }
    if ((tensor.flags() & (kXnnInputFlag | kXnnOutputFlag)) == 0) continue;
    if (tensor.external_id() >= call.arguments.size()) {
      fail("damaged: an XNNPACK graph uses argument {} of {}", tensor.external_id(),
           call.arguments.size());
    }
    const Value argument = table.type_of(call.arguments[tensor.external_id()]);
    if (!argument.is_tensor() || argument.dtype != *dtype ||
        tensor.flags() == (kXnnInputFlag | kXnnOutputFlag)) {
      return "it reinterprets one of its arguments";
    }
  }
  return "";
}

std::string unknown_in_blob(const Bytes& blob) {
  const Blob parts(blob);
  if (blob.empty()) return "an XNNPACK delegate without data";
  if (parts.graph == nullptr)
    return fmt::format("XNNPACK data in the format {}", parts.flatbuffer.text().substr(4, 4));
  if (parts.constants && blob.read<uint16_t>(8, "an XNNPACK header") > kLongestHeader)
    return "a longer XNNPACK header";
  if (std::string part = unknown_part(*parts.graph, "XNNGraph"); !part.empty()) return part;
  for (const xnn::XNode* node : items_of(parts.graph->xnodes())) {
    if (find_node_type(type_of(*node)) == nullptr)
      return fmt::format("XNNPACK's {} node", type_of(*node));
  }
  for (const xnn::XValue* value : items_of(parts.graph->xvalues())) {
    if (const uint32_t flags = tensor_of(*value).flags(); flags > (kXnnInputFlag | kXnnOutputFlag))
      return fmt::format("an XNNPACK tensor with the flags {}", flags);
  }
  return "";
}

std::set<const OpDef*> node_types_in(const Bytes& blob) {
  std::set<const OpDef*> types;
  for (const xnn::XNode* node : Blob(blob).nodes()) types.insert(find_node_type(type_of(*node)));
  types.erase(nullptr);
  return types;
}

std::vector<uint32_t> debug_handles(const Bytes& blob) {
  std::vector<uint32_t> handles;
  for (const xnn::XNode* node : Blob(blob).nodes()) handles.push_back(node->debug_handle());
  return handles;
}

void read_xnn_call(const XnnCall& call, ValueTable& table, Graph& graph) {
  NodeReader(call, table, graph).read();
}

}  // namespace modelwhy::executorch
