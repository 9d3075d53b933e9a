// A node lists the values of all its schema's arguments, then that of its result, which may be a
// list. The call passes the graph's inputs, then its outputs. Shapes are the upper bounds.

#include "backends/vulkan/call_reader.h"

#include <unordered_map>

#include "backends/vulkan/nodes.h"
#include "backends/vulkan/payload.h"
#include "base/text.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/value_table.h"
#include "schema_generated.h"

namespace modelwhy::vulkan {
namespace {

using executorch::items_of;
using executorch::NamedData;
using executorch::text_of;

template <typename Item>
Attr list_of(Attr::Type type, Attr::Type item_type, const std::vector<Item>& items) {
  Attr list{.type = type};
  for (const Item item : items) {
    Attr& added = list.items.emplace_back(Attr{.type = item_type});
    if constexpr (std::is_floating_point_v<Item>) {
      added.real = item;
    } else {
      added.integer = item;
    }
  }
  return list;
}

Attr plain_argument(const vkgraph::VkValue& value) {
  using enum Attr::Type;
  if (const auto* one = value.value_as_Int()) return Attr::of_int("", one->int_val());
  if (const auto* one = value.value_as_Double()) return Attr::of_float("", one->double_val());
  if (const auto* one = value.value_as_Bool())
    return {.type = Bool, .integer = one->bool_val() ? 1 : 0};
  if (const auto* one = value.value_as_String())
    return Attr::of_text("", text_of(one->string_val()));
  if (const auto* list = value.value_as_IntList())
    return list_of(IntList, Int, items_of(list->items()));
  if (const auto* list = value.value_as_DoubleList())
    return list_of(FloatList, Float, items_of(list->items()));
  if (const auto* list = value.value_as_BoolList())
    return list_of(BoolList, Bool, items_of(list->items()));
  return {};
}

class CallReader {
 public:
  CallReader(const Op& call, Graph& graph, Sources& sources)
      : call_(call), blob_(call.payload->data), graph_(graph), sources_(sources) {}

  std::vector<Op> read() && {
    const vkgraph::VkGraph& inner = blob_.graph();
    sources_.allowance.take_bytes(blob_.graph_bytes());
    require_sane_sizes();
    const std::vector<uint32_t> inputs = items_of(inner.input_ids());
    const std::vector<uint32_t> outputs = items_of(inner.output_ids());
    const auto given = static_cast<size_t>(std::ranges::count(call_.attrs, "", &Attr::name));
    if (given != inputs.size() + outputs.size())
      fail(
          "it takes {} and is given {}, which ExecuTorch 1.6 refuses too. A mutable buffer causes "
          "this "
          "unless the partitioner has the option `alias_buffer_mutations`",
          count_of(inputs.size() + outputs.size(), "argument"), given);
    sources_.allowance.take_ops(given + executorch::size_of(inner.chain()));
    for (size_t i = 0; i < given; ++i)
      is_dynamic_ |= passed(i) != kNoValue && graph_[passed(i)].dynamic;

    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId result = passed(inputs.size() + i);
      if (!declared(outputs[i]).is_tensor() &&
          call_.attrs[inputs.size() + i].type == Attr::Type::Output)
        returned_sizes_.emplace(outputs[i], result);
    }
    for (size_t i = 0; i < inputs.size(); ++i) read_input(inputs[i], passed(i));
    for (int32_t place = 0; const vkgraph::OperatorCall* node : items_of(inner.chain()))
      read_node(*node, place++);
    for (size_t i = 0; i < outputs.size(); ++i) read_output(outputs[i], passed(inputs.size() + i));
    if (ops_.empty()) fail("it is empty");
    ops_.insert(ops_.end(), repeated_sizes_.begin(), repeated_sizes_.end());
    return std::move(ops_);
  }

 private:
  // No GPU holds so much, and no sum of such sizes overflows.
  void require_sane_sizes() const {
    constexpr int64_t kMostBytes = int64_t{1} << 42;
    int64_t bytes = 0;
    for (const vkgraph::VkValue* value : items_of(blob_.graph().values())) {
      if (const vkgraph::VkTensor* tensor = value->value_as_VkTensor())
        bytes += padded_bytes(*tensor) + staging_bytes(*tensor);
      require_within_limit(bytes, kMostBytes, "bytes in its tensors");
    }
  }

  ValueId passed(size_t place) const {
    const Attr& slot = call_.attrs[place];
    if (slot.type == Attr::Type::Input) return call_.inputs.at(slot.integer);
    return slot.type == Attr::Type::Output ? call_.outputs.at(slot.integer) : kNoValue;
  }

  ValueId add(Value value) {
    sources_.allowance.take_bytes(sizeof(Value) + value.key.size());
    value.memory.planned = false;
    value.marks.inside_delegate = true;
    return graph_.add(std::move(value));
  }

  Value declared(int64_t id) const {
    const vkgraph::VkValue& value = blob_.value(id);
    if (const vkgraph::VkTensor* tensor = value.value_as_VkTensor()) return tensor_type(*tensor);
    if (value.value_as_SymInt() == nullptr) fail("damaged: value {} is no tensor or size", id);
    return {.dtype = DType::I64, .literal = Attr::of_int("", 0)};
  }

  std::string layout(int64_t id) const {
    const vkgraph::VkTensor* tensor = blob_.value(id).value_as_VkTensor();
    return tensor == nullptr ? "" : layout_name(*tensor);
  }

  void fill(Value& value, const vkgraph::VkBytes& place) const {
    value.storage = Storage::Constant;
    if (place.offset() == UINT64_MAX) value.key = text_of(place.named_key());
    if (value.bytes() == 0) return;
    if (value.key.empty()) {
      value.data = blob_.constants().slice(place.offset(), value.bytes(), "a constant");
      return;
    }
    const bool is_own = sources_.own.contains(value.key);
    const NamedData& data = is_own ? sources_.own : sources_.external;
    if (!is_own) value.storage = Storage::External;
    if (const auto found = data.find(value.key); found != data.end())
      value.data = found->second.slice(0, value.bytes(), "a constant");
  }

  ValueId read_value(int64_t id) {
    if (const auto found = current_.find(id); found != current_.end()) return found->second;
    Value value = declared(id);
    value.storage = Storage::State;  // nothing in this call has written it
    const vkgraph::VkTensor* tensor = blob_.value(id).value_as_VkTensor();
    if (tensor != nullptr && tensor->constant_id() >= 0)
      fill(value,
           *executorch::item_of(blob_.graph().constants(), tensor->constant_id(), "constant"));
    return current_[id] = add(std::move(value));
  }

  ValueId write_value(int64_t id, const Op& op) {
    if (const auto size = returned_sizes_.extract(id)) return current_[id] = size.mapped();
    Value value = declared(id);
    value.dynamic =
        is_dynamic_ && value.is_tensor() && std::ranges::any_of(op.inputs, [&](ValueId input) {
          return graph_[input].dynamic || !graph_[input].is_tensor();
        });
    if (const auto found = current_.find(id); found != current_.end())
      value.memory.overwrites = found->second;
    return current_[id] = add(std::move(value));
  }

  Attr argument(int64_t id, Op& op, bool may_be_list = true) {
    const vkgraph::VkValue& value = blob_.value(id);
    if (value.value_as_VkTensor() != nullptr || value.value_as_SymInt() != nullptr) {
      sources_.allowance.take_bytes(sizeof(Attr));
      op.inputs.push_back(read_value(id));
      return Attr::of_slot(Attr::Type::Input, op.inputs.size() - 1);
    }
    Attr attr = plain_argument(value);
    sources_.allowance.take_bytes((1 + attr.items.size()) * sizeof(Attr) + attr.text.size());
    const vkgraph::ValueList* list = value.value_as_ValueList();
    if (list == nullptr) return attr;
    if (!may_be_list) fail("damaged: a list contains a list");
    attr.type = Attr::Type::IntList;
    for (const int32_t item : items_of(list->items())) {
      attr.items.push_back(argument(item, op, false));
      if (blob_.value(item).value_as_VkTensor() != nullptr) attr.type = Attr::Type::TensorList;
    }
    return attr;
  }

  Op new_op(std::string_view name, Kind kind, std::string_view device) const {
    return {.type = type_of(name),
            .name = std::string(name),
            .kind = kind,
            .backend = std::string(device),
            .payload = call_.payload,
            .instruction = call_.instruction};
  }

  Op& add_transfer(std::string_view type, int64_t id, ValueId source) {
    Op& op = ops_.emplace_back(new_op(type, Kind::Copy, kTransferDevice));
    op.inputs = {source};
    op.attrs = {{.name = "self", .type = Attr::Type::Input}, Attr::of_text(kLayout, layout(id))};
    return op;
  }

  void require_tensor(ValueId given) const {
    if (given == kNoValue || !graph_[given].is_tensor()) fail("damaged: an argument is no tensor");
  }

  void read_input(int64_t id, ValueId given) {
    if (declared(id).is_tensor()) {
      require_tensor(given);
      Op& op = add_transfer(kCopyToGpu, id, given);
      op.outputs = {write_value(id, op)};
    } else if (given != kNoValue) {
      current_[id] = given;
    }
  }

  void read_output(int64_t id, ValueId given) {
    const ValueId source = read_value(id);
    if (declared(id).is_tensor()) {
      require_tensor(given);
      add_transfer(kCopyToCpu, id, source).outputs = {given};
    } else if (given != kNoValue && given != source && !graph_[given].is_tensor()) {
      repeated_sizes_.push_back(executorch::view_op(source, given));
    }
  }

  void read_node(const vkgraph::OperatorCall& node, int32_t place) {
    const std::string name = text_of(node.name());
    sources_.allowance.take_bytes(2 * name.size());
    Op op = new_op(name, kind_of(name), kDevice);
    op.node = place;
    const std::vector<int32_t> arguments = items_of(node.args());
    if (arguments.empty()) fail("damaged: {} has no result", name);
    const std::vector<std::string> names = arguments_of(name);
    for (size_t i = 0; i + 1 < arguments.size(); ++i) {
      op.attrs.push_back(argument(arguments[i], op));
      if (i < names.size()) op.attrs.back().name = names[i];
    }
    const vkgraph::ValueList* list = blob_.value(arguments.back()).value_as_ValueList();
    const std::vector<int32_t> results =
        list != nullptr ? items_of(list->items()) : std::vector{arguments.back()};
    if (results.empty()) fail("damaged: {} has no result", name);
    for (const int32_t result : results) op.outputs.push_back(write_value(result, op));

    const Value& made = graph_[op.outputs[0]];
    if (!made.is_tensor()) op.kind = Kind::Scalar;
    if (op.kind == Kind::View &&
        (op.inputs.empty() || graph_[op.inputs[0]].bytes() != made.bytes()))
      fail("damaged: {} changes the size of its tensor", name);
    const std::string result_layout = layout(results[0]);
    if (op.type == "clone" && layout(arguments[0]) != result_layout)
      op.attrs.push_back(Attr::of_text(kOldLayout, layout(arguments[0])));
    op.attrs.push_back(Attr::of_text(kLayout, result_layout));
    ops_.push_back(std::move(op));
  }

  const Op& call_;
  Blob blob_;
  Graph& graph_;
  Sources& sources_;
  std::vector<Op> ops_;
  std::vector<Op> repeated_sizes_;  // those that are returned twice, or as they were given
  std::unordered_map<int64_t, ValueId> current_;
  std::unordered_map<int64_t, ValueId> returned_sizes_;  // which nodes write with no copy
  bool is_dynamic_ = false;
};

}  // namespace

std::vector<Op> read_call(const Op& call, Graph& graph, Sources& sources) {
  return CallReader(call, graph, sources).read();
}

}  // namespace modelwhy::vulkan
