#include "formats/executorch/xnn_writer.h"

#include <array>

#include "base/error.h"
#include "formats/executorch/packed_names.h"
#include "formats/executorch/xnn_schema.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

using flatbuffers::Offset;
using Role = NodeField::Role;
using Scheme = Quantization::Scheme;

xnn::XNodeUnion union_type(const Op& node) {
  for (const xnn::XNodeUnion type : xnn::EnumValuesXNodeUnion()) {
    if (node.name == xnn::EnumNameXNodeUnion(type)) return type;
  }
  fail("XNNPACK has no node {}", node.name);
}

class BlobWriter {
 public:
  BlobWriter(const Graph& graph, HeldData& held) : graph_(graph), held_(held) {
    constants_.push_back(xnn::CreateConstantDataOffset(builder_));  // index 0 means no constant
  }

  Bytes write(const std::vector<Op>& nodes, const std::vector<ValueId>& inputs,
              const std::vector<ValueId>& outputs) {
    std::vector<uint32_t> input_ids;
    std::vector<uint32_t> output_ids;
    uint32_t arguments = 0;
    for (const ValueId input : inputs) {
      input_ids.push_back(ids_[input] = define(graph_[input], 0, arguments++, kXnnInputFlag));
    }
    for (const ValueId output : outputs) {
      output_ids.push_back(ids_[output] = define(graph_[output], 0, arguments++, kXnnOutputFlag));
    }
    std::vector<Offset<xnn::XNode>> written;
    written.reserve(nodes.size());
    for (const Op& node : nodes) written.push_back(write_node(node, written.size()));
    builder_.Finish(
        xnn::CreateXNNGraphDirect(builder_, "0", &written, &values_, arguments, &input_ids,
                                  &output_ids, nullptr, nullptr, &constants_),
        "XN01");
    return with_header();
  }

 private:
  Bytes with_header() const {
    constexpr uint32_t kHeaderSpace = 32;
    constexpr uint16_t kHeaderLength = 30;
    const uint32_t size = builder_.GetSize();
    const auto end = static_cast<uint32_t>(align_up(kHeaderSpace + size, 16));
    std::vector<uint8_t> blob(end);
    const auto put = [&](size_t offset, auto field) {
      std::memcpy(&blob[offset], &field, sizeof(field));
    };
    put(4, std::array{'X', 'H', '0', '0'});
    put(8, kHeaderLength);
    put(10, kHeaderSpace);
    put(14, size);
    put(18, end);
    std::memcpy(&blob[kHeaderSpace], builder_.GetBufferPointer(), size);
    return Bytes::of(std::move(blob));
  }

  uint32_t named_constant(const std::string& key, const Bytes& data, uint64_t size, bool external) {
    if (!external) {
      held_.by_name.emplace(key, data);
      if (!held_.apart.contains(key) && names_.try_emplace(data.text(), key).first->second != key)
        held_.apart.insert(key);
    }
    constants_.push_back(
        xnn::CreateConstantDataOffsetDirect(builder_, UINT64_MAX, size, key.c_str()));
    return constants_.size() - 1;
  }

  std::pair<xnn::XNNQuantParams, Offset<void>> write_quantization(const Quantization& q) {
    using Tag = xnn::XNNQuantParams;
    if (q.scheme == Scheme::PerTensor) {
      return {Tag::PerTensorQuant,
              xnn::CreatePerTensorQuant(builder_, q.scale, q.zero_point).Union()};
    }
    if (q.scheme == Scheme::Dynamic) {
      return {Tag::PerTokenDynamicQuant, xnn::CreatePerTokenDynamicQuant(builder_, q.axis).Union()};
    }
    std::vector<float> scales;  // must be present even when empty
    uint32_t index = 0;
    if (q.scales_key.empty()) {
      for (int64_t i = 0; i < q.scale_count; ++i)
        scales.push_back(q.scales.read<float>(i * sizeof(float), "a scale"));
    } else {
      index = named_constant(q.scales_key, q.scales, q.scales.size(), q.scales_are_external);
    }
    if (q.scheme == Scheme::PerChannel) {
      return {Tag::PerChannelQuant,
              xnn::CreatePerChannelQuantDirect(builder_, &scales, q.axis, index, q.scale_count)
                  .Union()};
    }
    return {Tag::PerChannelGroupQuant,
            xnn::CreatePerChannelGroupQuantDirect(builder_, &scales, q.axis, q.block_size, index,
                                                  q.scale_count)
                .Union()};
  }

  uint32_t define(const Value& value, uint32_t constant, uint32_t argument, uint32_t flags) {
    const std::vector<uint32_t> dims(value.shape.begin(), value.shape.end());
    const uint32_t id = values_.size();
    const auto tensor = xnn::CreateXNNTensorValueDirect(
        builder_, xnn_datatype_of(value), dims.size(), &dims, constant, argument, flags, id);
    if (value.quantization) {
      const auto [tag, parameters] = write_quantization(*value.quantization);
      const auto quantized = xnn::CreateXNNQuantizedTensorValue(builder_, tensor, tag, parameters);
      values_.push_back(xnn::CreateXValue(builder_, xnn::XValueUnion::XNNQuantizedTensorValue,
                                          quantized.Union()));
    } else {
      values_.push_back(
          xnn::CreateXValue(builder_, xnn::XValueUnion::XNNTensorValue, tensor.Union()));
    }
    return id;
  }

  // A packed weight is freed, so its other uses need an entry of their own. So does each way to
  // pack it.
  uint32_t held_id(const Op& node, size_t slot) {
    const Value& value = graph_[node.inputs[slot]];
    const bool is_external = value.storage == Storage::External;
    const bool is_packed = is_packed_at_load(graph_, node, slot);
    const bool is_renamed = is_packed && slot == 1 && !is_external;
    const auto [entry, is_new] = held_ids_.try_emplace(
        {node.inputs[slot], is_packed, is_renamed ? packing_of(graph_, node) : ""});
    if (!is_new) return entry->second;
    const uint32_t constant =
        named_constant(is_renamed ? packed_name(graph_, node) : stored_name(value), value.data,
                       value.bytes(), is_external);
    return entry->second = define(value, constant, kNoXnnId, 0);
  }

  Offset<xnn::XNode> write_node(const Op& node, uint32_t position) {
    std::vector<uint32_t> inputs;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      inputs.push_back(is_held_by_blob(graph_, node, slot) ? held_id(node, slot)
                                                           : ids_.at(node.inputs[slot]));
    }
    for (const ValueId output : node.outputs) {
      if (!ids_.contains(output)) ids_[output] = define(graph_[output], 0, kNoXnnId, 0);
    }
    const xnn::XNodeUnion type = union_type(node);
    const auto table = write_fields(node, fields_of(type), inputs);
    Offset<xnn::OutputMinMax> clamp;
    if (node.find("output_min") != nullptr) {
      clamp = xnn::CreateOutputMinMax(builder_, static_cast<float>(node.number("output_min")),
                                      static_cast<float>(node.number("output_max")));
    }
    return xnn::CreateXNode(builder_, type, table, position, clamp);
  }

  Offset<void> write_fields(const Op& node, const std::vector<NodeField>& fields,
                            const std::vector<uint32_t>& inputs) {
    std::map<std::string_view, Offset<flatbuffers::Vector<uint32_t>>> lists;
    uint32_t rank = 0;
    for (const NodeField& field : fields) {
      if (field.role != Role::Ints) continue;
      const Ints items = node.ints(field.name);
      rank = items.size();
      lists[field.name] = builder_.CreateVector(std::vector<uint32_t>(items.begin(), items.end()));
    }
    const auto start = builder_.StartTable();
    size_t next_input = 0;
    size_t next_output = 0;
    for (const auto& [name, role, slot] : fields) {
      if (role == Role::Ints) {
        builder_.AddOffset(slot, lists.at(name));
      } else if (role == Role::Float) {
        builder_.AddElement<float>(slot, static_cast<float>(node.number(name)));
      } else if (role == Role::Input) {
        builder_.AddElement<uint32_t>(
            slot, next_input < inputs.size() ? inputs[next_input++] : kNoXnnId, 0);
      } else if (role == Role::Output) {
        builder_.AddElement<uint32_t>(slot, ids_.at(node.outputs.at(next_output++)), 0);
      } else if (name == "num_dims") {
        builder_.AddElement<uint32_t>(slot, rank, 0);
      } else if (node.find(name) != nullptr) {
        builder_.AddElement<uint32_t>(slot, node.integer(name), 0);
      }
    }
    return {builder_.EndTable(start)};
  }

  const Graph& graph_;
  HeldData& held_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<xnn::XValue>> values_;
  std::vector<Offset<xnn::ConstantDataOffset>> constants_;
  std::map<ValueId, uint32_t> ids_;
  std::map<std::tuple<ValueId, bool, std::string>, uint32_t> held_ids_;
  std::map<std::string_view, std::string> names_;  // by contents
};

}  // namespace

bool is_held_by_blob(const Graph& graph, const Op& node, size_t slot) {
  return graph[node.inputs[slot]].marks.inside_delegate || is_packed_at_load(graph, node, slot);
}

Bytes write_xnn_blob(const Graph& graph, const std::vector<Op>& nodes,
                     const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                     HeldData& held) {
  return BlobWriter(graph, held).write(nodes, inputs, outputs);
}

}  // namespace modelwhy::executorch
