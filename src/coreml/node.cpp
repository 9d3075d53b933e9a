#include "coreml/node.h"

#include <algorithm>
#include <cmath>

namespace modelwhy::coreml {

const Ints& shape_of(const Value& value) {
  if (!value.sized || !value.is_tensor()) throw NotKnown();
  return value.shape;
}

std::vector<double> contents_of(const Value& value) {
  const int64_t count = element_count(shape_of(value));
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

std::vector<const Value*> Node::activations() const {
  std::vector<const Value*> values = inputs();
  for (const ValueId id : op_->outputs) values.push_back(&(*graph_)[id]);
  std::erase_if(values, [](const Value* value) { return is_weight(*value) || !value->is_tensor(); });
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
