#include "formats/coreml/node.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace modelwhy::coreml {

const Ints& shape_of(const Value& value) {
  if (!value.sizing.sized || !value.is_tensor()) throw NotKnown();
  return value.shape;
}

double size_of(const Value& value, int64_t axis) {
  const Ints& shape = shape_of(value);
  if (axis < 0) axis += std::ssize(shape);
  if (axis < 0 || axis >= std::ssize(shape)) throw NotKnown();
  return static_cast<double>(shape[axis]);
}

double elements_in(const Value& value) {
  return static_cast<double>(element_count(shape_of(value)));
}

double bytes_in(const Value& value) {
  return static_cast<double>(byte_count(value.dtype, shape_of(value)));
}

std::vector<double> contents_of(const Value& value) {
  constexpr int64_t kMostRead = 1 << 20;  // these are parameters, never weights
  const int64_t count = element_count(shape_of(value));
  if (count > kMostRead) throw NotKnown();
  const bool is_readable = value.dtype <= DType::F64 && value.dtype != DType::I4;
  if (!is_readable || static_cast<int64_t>(value.data.size()) != value.bytes()) throw NotKnown();
  std::vector<double> elements(count);
  for (int64_t i = 0; i < count; ++i) elements[i] = element_at(value.dtype, value.data, i);
  return elements;
}

bool Node::is_computed(std::string_view name) const {
  const ValueId id = op_->input(name);
  return id != kNoValue && !is_weight((*graph_)[id]);
}

const Value& Node::tensor(std::string_view name) const {
  const ValueId id = op_->input(name);
  if (id == kNoValue) throw NotKnown();
  return (*graph_)[id];
}

std::vector<const Value*> Node::tensors(std::string_view name) const {
  const Attr* attr = op_->find(name);
  if (attr == nullptr || attr->type != Attr::Type::TensorList || attr->items.empty()) {
    return {&tensor(name)};
  }
  std::vector<const Value*> values;
  for (const Attr& item : attr->items) values.push_back(&(*graph_)[op_->inputs.at(item.integer)]);
  return values;
}

const Value& Node::output() const {
  if (op_->outputs.empty()) throw NotKnown();
  return (*graph_)[op_->outputs[0]];
}

std::vector<const Value*> Node::inputs() const {
  std::vector<const Value*> values;
  for (const ValueId id : op_->inputs) values.push_back(&(*graph_)[id]);
  return values;
}

std::vector<const Value*> Node::outputs() const {
  std::vector<const Value*> values;
  for (const ValueId id : op_->outputs) {
    if ((*graph_)[id].is_tensor()) values.push_back(&(*graph_)[id]);
  }
  return values;
}

std::vector<const Value*> Node::operands() const {
  // In the order in which a reader expects them; the files sort arguments by name.
  static constexpr auto kDataNames = std::to_array<std::string_view>(
      {"x", "y", "query", "key", "value", "cond", "a", "b", "values", "data", "weight", "weight_ih",
       "weight_hh", "indices", "updates"});
  std::vector<std::pair<std::ptrdiff_t, const Value*>> ranked;
  ranked.reserve(op_->inputs.size());
  const auto add = [&](std::string_view name, const Attr& slot) {
    const Value& value = (*graph_)[op_->inputs.at(slot.integer)];
    if (!value.is_tensor()) return;
    const auto rank = std::ranges::find(kDataNames, name) - kDataNames.begin();
    const bool is_parameter =
        value.rank() == 0 || value.dtype == DType::I32 || value.dtype == DType::Bool;
    if (!is_weight(value) || !is_parameter || rank < std::ssize(kDataNames))
      ranked.emplace_back(rank, &value);
  };
  for (const Attr& attr : op_->attrs) {
    if (attr.type == Attr::Type::Input) add(attr.name, attr);
    if (attr.type != Attr::Type::TensorList) continue;
    for (const Attr& item : attr.items) add(attr.name, item);
  }
  std::ranges::stable_sort(
      ranked, {}, [](const auto& item) { return std::pair(is_weight(*item.second), item.first); });
  std::vector<const Value*> values;
  values.reserve(ranked.size());
  for (const auto& [rank, value] : ranked) values.push_back(value);
  return values;
}

std::vector<const Value*> Node::operands_and_outputs() const {
  std::vector<const Value*> values = operands();
  std::ranges::copy(outputs(), std::back_inserter(values));
  return values;
}

std::vector<const Value*> Node::activations() const {
  std::vector<const Value*> values = operands_and_outputs();
  std::erase_if(values, [](const Value* value) { return is_weight(*value); });
  return values;
}

std::vector<double> Node::numbers(std::string_view name) const {
  const Attr* attr = op_->find(name);
  if (attr == nullptr) throw NotKnown();
  if (attr->is_number()) return {attr->as_number()};
  if (attr->type != Attr::Type::IntList) return contents_of(tensor(name));
  const Ints list = attr->as_ints();
  return {list.begin(), list.end()};
}

Ints Node::ints(std::string_view name) const {
  // "To the end" is written as the largest integer; this bound keeps sums and products in range.
  constexpr double kBound = 1U << 31U;
  Ints values;
  for (const double number : numbers(name)) {
    if (std::isnan(number)) throw NotKnown();
    values.push_back(static_cast<int64_t>(std::clamp(number, -kBound, kBound)));
  }
  return values;
}

Ints Node::ints(std::string_view name, size_t count, int64_t fallback) const {
  Ints values = has(name) ? ints(name) : Ints();
  values.resize(count, fallback);
  return values;
}

int64_t Node::integer(std::string_view name) const {
  const Ints values = ints(name);
  if (values.empty()) throw NotKnown();
  return values[0];
}

int64_t Node::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

std::string Node::text(std::string_view name, std::string_view fallback) const {
  const Attr* attr = op_->find(name);
  if (attr == nullptr) return std::string(fallback);
  if (attr->type == Attr::Type::Text) return attr->text;
  const std::optional<Attr>& literal = tensor(name).literal;
  if (!literal) throw NotKnown();
  return literal->text;
}

Ints Node::kernel() const {
  Ints sizes;
  if (has("kernel_sizes")) {
    sizes = ints("kernel_sizes");
  } else if (const Ints& weight = shape("weight"); weight.size() > 2) {
    sizes.assign(weight.begin() + 2, weight.end());
  }
  if (sizes.empty()) throw NotKnown();
  return sizes;
}

double inner_size(const Node& node) {
  if (node.type() == "einsum") return size_of(*node.tensors("values")[0], -1);
  const Value& x = node.tensor("x");
  return size_of(x, x.rank() > 1 && node.flag("transpose_x") ? -2 : -1);
}

void pass(Op& op, std::string name, const std::vector<ValueId>& values) {
  Attr list{.type = Attr::Type::TensorList};
  for (const ValueId value : values) {
    list.items.push_back(Attr::of_slot(Attr::Type::Input, op.inputs.size()));
    op.inputs.push_back(value);
  }
  op.attrs.push_back(std::move(values.size() == 1 ? list.items[0] : list));
  op.attrs.back().name = std::move(name);
}

}  // namespace modelwhy::coreml
