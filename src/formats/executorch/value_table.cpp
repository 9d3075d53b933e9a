#include "formats/executorch/value_table.h"

#include <algorithm>

#include "formats/executorch/flat.h"
#include "formats/executorch/memory_plan.h"
#include "formats/executorch/scalar_types.h"
#include "ir/ops/kernels.h"
#include "program_generated.h"

namespace modelwhy::executorch {
namespace {

using Tag = fb::KernelTypes;

Attr literal_of(const fb::EValue& entry) {
  Attr attr;
  if (const auto* flag = entry.val_as_Bool()) {
    attr = {.type = Attr::Type::Bool, .integer = flag->bool_val() ? 1 : 0};
  } else if (const auto* integer = entry.val_as_Int()) {
    attr = Attr::of_int("", integer->int_val());
  } else if (const auto* real = entry.val_as_Double()) {
    attr = Attr::of_float("", real->double_val());
  } else if (const auto* text = entry.val_as_String()) {
    attr = {.type = Attr::Type::Text, .text = text_of(text->string_val())};
  } else if (const auto* reals = entry.val_as_DoubleList()) {
    attr.type = Attr::Type::FloatList;
    for (const double item : items_of(reals->items()))
      attr.items.push_back(Attr::of_float("", item));
  } else if (const auto* flags = entry.val_as_BoolList()) {
    attr.type = Attr::Type::BoolList;
    for (const int64_t item : ints_of(flags->items())) {
      attr.items.push_back({.type = Attr::Type::Bool, .integer = item});
    }
  }
  return attr;
}

size_t bytes_in(const Attr& literal) {
  return literal.text.size() + literal.items.size() * sizeof(Attr);
}

Value tensor_type(const fb::Tensor& tensor) {
  Value value;
  value.dtype = dtype_from(static_cast<int>(tensor.scalar_type()));
  const Ints& sizes = value.shape = ints_of(tensor.sizes());
  const Ints order = ints_of(tensor.dim_order());
  require_within_limit(sizes.size(), kHighestRank, "axes in a tensor");
  element_count(sizes);
  if (!sizes.empty() && !is_permutation(order, sizes.size())) {
    fail("damaged: a tensor's dim order is not a permutation");
  }
  if (!sizes.empty() && !std::ranges::is_sorted(order)) {
    value.dim_order = order;
    value.shape = permuted(sizes, order);
  }
  value.dynamic = tensor.shape_dynamism() != fb::TensorShapeDynamism::STATIC;
  value.memory.planned = tensor.allocation_info() != nullptr;
  if (const auto* extra = tensor.extra_tensor_info()) {
    value.name = text_of(extra->fully_qualified_name());
  }
  return value;
}

bool is_external(const fb::Tensor& tensor) {
  const auto* extra = tensor.extra_tensor_info();
  return extra != nullptr && extra->location() == fb::TensorDataLocation::EXTERNAL;
}

}  // namespace

ValueTable::ValueTable(const Container& container, const NamedData& external,
                       const fb::ExecutionPlan& plan, Graph& graph, Allowance& allowance)
    : container_(container),
      external_(external),
      plan_(plan),
      graph_(graph),
      allowance_(allowance),
      current_(size_of(plan.values()), kNoValue) {
  find_assigned();
  // Buffers with a name or first contents exist even if no instruction touches them.
  for (int index = 0; index < std::ssize(current_); ++index) {
    const fb::Tensor* found = tensor(index);
    if (found == nullptr) continue;
    if (found->shape_dynamism() == fb::TensorShapeDynamism::DYNAMIC_UNBOUND) {
      graph_.rewrite_obstacle = "it has tensors of unbounded size";
    }
    const Value type = tensor_type(*found);
    const bool declared = found->data_buffer_idx() > 0 || !type.name.empty();
    if (type.memory.planned && declared && !assigned_.contains(index) && !could_be_view(index))
      read(index);
  }
}

void ValueTable::find_assigned() {
  for (const int input : items_of(plan_.inputs())) assigned_.insert(input);
  for (const fb::Chain* chain : items_of(plan_.chains())) {
    for (const fb::Instruction* instruction : items_of(chain->instructions())) {
      if (const auto* move = instruction->instr_args_as_MoveCall())
        assigned_.insert(move->move_to());
      // A delegate holds its literals itself, so a number that it is passed is a size, which it or
      // an earlier instruction computes.
      if (const auto* delegated = instruction->instr_args_as_DelegateCall()) {
        for (const int index : items_of(delegated->args())) {
          if (entry(index).val_type() == Tag::Int) assigned_.insert(index);
        }
      }
      const auto* call = instruction->instr_args_as_KernelCall();
      if (call == nullptr || size_of(call->args()) == 0) continue;
      const int result = call->args()->Get(call->args()->size() - 1);
      if (tensor(result) == nullptr) assigned_.insert(result);
    }
  }
}

const fb::EValue& ValueTable::entry(int index) const {
  return *item_of(plan_.values(), index, "value");
}

const fb::Tensor* ValueTable::as_tensor(const fb::EValue& entry) { return entry.val_as_Tensor(); }

Value ValueTable::type_of(int index) const {
  if (const fb::Tensor* found = tensor(index)) return tensor_type(*found);
  Value value{.literal = literal_of(entry(index))};
  const Attr::Type type = value.literal->type;
  value.dtype = type == Attr::Type::Float  ? DType::F64
                : type == Attr::Type::Bool ? DType::Bool
                                           : DType::I64;
  return value;
}

std::optional<ValueTable::Address> ValueTable::address(int index) const {
  const fb::Tensor* found = tensor(index);
  if (found == nullptr || found->allocation_info() == nullptr) return {};
  // An empty tensor may be planned anywhere.
  if (found->sizes() != nullptr &&
      std::count(found->sizes()->begin(), found->sizes()->end(), 0) > 0)
    return {};
  const fb::AllocationDetails& place = *found->allocation_info();
  return Address(place.memory_id(),
                 uint64_t{place.memory_offset_high()} << 32 | place.memory_offset_low());
}

ValueId ValueTable::occupant(int index) const {
  const auto place = address(index);
  const auto found = place ? occupants_.find(*place) : occupants_.end();
  if (found == occupants_.end()) return kNoValue;
  const Value& value = graph_[found->second];
  const int64_t bytes = type_of(index).bytes();
  return value.bytes() == bytes || (value.dynamic && value.bytes() > bytes) ? found->second
                                                                            : kNoValue;
}

std::vector<ValueId> ValueTable::parts_of(int index) const {
  const Value whole = type_of(index);
  std::vector<ValueId> parts;
  std::optional<Address> next = address(index);
  int64_t left = whole.bytes();
  while (next && left > 0 && occupants_.contains(*next)) {
    const Value& part = graph_[parts.emplace_back(occupants_.at(*next))];
    if (part.dtype != whole.dtype || part.dynamic || part.storage != Storage::Computed) return {};
    next->second += part.bytes();
    left -= part.bytes();
  }
  return left == 0 && !whole.dynamic ? parts : std::vector<ValueId>();
}

bool ValueTable::could_be_view(int index) const { return occupant(index) != kNoValue; }

bool ValueTable::is_unwritten(int index) const {
  const fb::Tensor* found = tensor(index);
  if (current_[index] != kNoValue) return false;
  if (found == nullptr) return entry(index).val_type() == Tag::Int;
  return found->data_buffer_idx() == 0 && !is_external(*found);
}

ValueId ValueTable::add(Value value) {
  allowance_.take_bytes(sizeof(Value) + value.name.size() + value.key.size() +
                        (value.literal ? bytes_in(*value.literal) : 0));
  return graph_.add(std::move(value));
}

ValueId ValueTable::bind(int index, Value value) {
  const ValueId id = add(std::move(value));
  current_[index] = id;
  if (const auto place = address(index)) occupants_[*place] = id;
  return id;
}

ValueId ValueTable::define_input(int index) {
  Value value = type_of(index);
  if (is_list(index)) graph_.rewrite_obstacle = "it takes a list as an input";
  if (current_[index] != kNoValue) return current_[index];
  value.storage = Storage::Input;
  return bind(index, std::move(value));
}

ValueId ValueTable::add_state(int index, Value value) {
  value.storage = Storage::State;
  if (const auto place = address(index); place) {
    if (place->first != kActivationArena) value.memory.arena = static_cast<int32_t>(place->first);
    value.memory.offset = place->second;
  }
  const ValueId id = bind(index, std::move(value));
  in_state_.insert(id);
  return id;
}

ValueId ValueTable::read_tensor(int index) {
  const fb::Tensor& found = *tensor(index);
  Value value = tensor_type(found);
  // The result of `map` grows row by row, and may lie where a fixed tensor once did.
  if (const ValueId source = occupant(index);
      source != kNoValue && (!value.dynamic || graph_[source].dynamic)) {
    current_[index] = add(std::move(value));
    graph_.ops.push_back(view_op(source, current_[index]));
    return current_[index];
  }
  if (std::vector<ValueId> parts = parts_of(index); parts.size() > 1) {
    value.quantization = graph_[parts[0]].quantization;
    graph_.ops.push_back(join_op(std::move(parts), bind(index, std::move(value))));
    return current_[index];
  }
  if (is_external(found)) {
    value.key = value.name;
    if (const auto data = external_.find(value.key); data != external_.end()) {
      value.data = data->second.slice(0, value.bytes(), value.key);
    }
  } else if (found.data_buffer_idx() > 0) {
    value.data = value.memory.planned
                     ? container_.initial_state(found.data_buffer_idx(), value.bytes())
                     : container_.constant(found.data_buffer_idx(), value.bytes());
  }
  const bool has_contents = is_external(found) || !value.data.empty();
  if (value.bytes() > 0 && (value.memory.planned || !has_contents))
    return add_state(index, std::move(value));
  value.storage = is_external(found) ? Storage::External : Storage::Constant;
  value.memory.planned = true;
  return bind(index, std::move(value));
}

ValueId ValueTable::read(int index) {
  if (is_list(index)) graph_.rewrite_obstacle = "it passes a list where one value is expected";
  if (current_[index] != kNoValue) return current_[index];
  if (tensor(index) != nullptr) return read_tensor(index);
  Value value = type_of(index);
  if (assigned_.contains(index)) return add_state(index, std::move(value));  // a loop's counter
  value.storage = Storage::Constant;
  return add(std::move(value));
}

ValueId ValueTable::overwrite(int index, ValueId target) {
  Value value = type_of(index);
  value.memory.overwrites = target;
  value.quantization = graph_[target].quantization;
  const ValueId id = bind(index, std::move(value));
  if (in_state_.contains(target)) in_state_.insert(id);
  return id;
}

ValueId ValueTable::write(int index, const Op& op) {
  Value value = type_of(index);
  if (current_[index] != kNoValue && !graph_[current_[index]].is_constant()) {
    return overwrite(index, current_[index]);
  }
  if (op.kind == Kind::View || op.kind == Kind::Move) {  // these bring their own memory
    value.memory.planned = false;
    return current_[index] = add(std::move(value));
  }
  const ValueId previous = occupant(index);
  if (in_state_.contains(previous) || std::ranges::count(op.inputs, previous) > 0) {
    return overwrite(index, previous);
  }
  if (const auto place = address(index); place && place->first != kActivationArena) {
    graph_.rewrite_obstacle = "its memory plan spreads tensors over several arenas";
  }
  return bind(index, std::move(value));
}

bool ValueTable::is_list(int index) const {
  const Tag tag = entry(index).val_type();
  return tag == Tag::IntList || tag == Tag::TensorList || tag == Tag::OptionalTensorList;
}

std::vector<int> ValueTable::flatten(int index) const {
  if (const auto* list = entry(index).val_as_TensorList()) return items_of(list->items());
  return {index};
}

Attr ValueTable::argument(int index, Op& op) {
  allowance_.take_bytes(sizeof(Attr));
  if (!is_list(index)) {
    if (tensor(index) == nullptr && !assigned_.contains(index)) {
      Attr literal = literal_of(entry(index));
      allowance_.take_bytes(bytes_in(literal));
      return literal;
    }
    op.inputs.push_back(read(index));
    return Attr::of_slot(Attr::Type::Input, op.inputs.size() - 1);
  }
  // The items of all three kinds of list are indices. In an optional one, -1 is none.
  Attr list{.type = Attr::Type::IntList};
  Ints items;
  if (const auto* ints = entry(index).val_as_IntList()) {
    items = ints_of(ints->items());
  } else if (const auto* tensors = entry(index).val_as_TensorList()) {
    list.type = Attr::Type::TensorList;
    items = ints_of(tensors->items());
  } else {
    list.type = Attr::Type::OptionalTensorList;
    items = ints_of(required(entry(index).val_as_OptionalTensorList(), "a list").items());
  }
  for (const int64_t item : items) {
    const bool none = item == -1 && list.type == Attr::Type::OptionalTensorList;
    if (!none && is_list(static_cast<int>(item))) fail("damaged: a list contains a list");
    list.items.push_back(none ? Attr() : argument(static_cast<int>(item), op));
  }
  return list;
}

}  // namespace modelwhy::executorch
