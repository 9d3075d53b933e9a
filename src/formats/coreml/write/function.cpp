#include "formats/coreml/write/function.h"

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/node.h"

namespace modelwhy::coreml {
namespace {

bool are_same(const Value& a, const Value& b) {
  if (a.is_tensor() != b.is_tensor() || a.is_constant() != b.is_constant()) return false;
  if (!a.is_constant() && a.name != b.name) return false;
  if (!a.is_tensor()) return a.literal->text == b.literal->text;
  return a.dtype == b.dtype && a.sizing.free_axes == b.sizing.free_axes &&
         (a.shape == b.shape || !a.sizing.free_axes.empty()) &&
         (!a.is_constant() || a.data.text() == b.data.text());
}

std::vector<const Op*> working_ops(const Graph& graph) {
  std::vector<const Op*> ops;
  for (const Op& op : graph.ops) {
    if (op.type != "const") ops.push_back(&op);
  }
  return ops;
}

}  // namespace

std::string unique_name(std::set<std::string>& names, const std::string& stem) {
  const auto numbered = [&](size_t n) { return n == 0 ? stem : fmt::format("{}_{}", stem, n); };
  // Doubling and then halving finds a free number in a few steps, after thousands of one stem.
  size_t taken = 0;
  size_t free = 0;
  while (names.contains(numbered(free))) {
    taken = free;
    free = 2 * free + 1;
  }
  while (free - taken > 1) {
    const size_t middle = (taken + free) / 2;
    (names.contains(numbered(middle)) ? taken : free) = middle;
  }
  return *names.insert(numbered(free)).first;
}

ValueId Function::add(Value value, const std::string& stem) {
  value.name = unique_name(names, stem);
  return graph.add(std::move(value));
}

ValueId Function::add_constant(Value value, const std::string& stem, std::vector<Op>& ops) {
  const ValueId id = add(std::move(value), stem);
  ops.push_back({.type = "const", .outputs = {id}});
  return id;
}

std::string cast_name(DType dtype) {
  static const std::map<DType, std::string> type_names = {
      {DType::Bool, "bool"},  {DType::I8, "int8"},   {DType::U8, "uint8"}, {DType::I16, "int16"},
      {DType::U16, "uint16"}, {DType::I32, "int32"}, {DType::F16, "fp16"}, {DType::F32, "fp32"}};
  return type_names.at(dtype);
}

void Function::add_cast(ValueId from, ValueId to, std::vector<Op>& ops) {
  Op cast{.type = "cast", .outputs = {to}};
  pass(cast, "x", {from});
  pass(cast, "dtype",
       {add_constant(text_constant(cast_name(graph[to].dtype)), graph[to].name + "_dtype", ops)});
  ops.push_back(std::move(cast));
}

Value like(const Value& value, DType dtype) {
  return {.dtype = dtype, .shape = value.shape, .sizing = value.sizing};
}

Value constant_of(DType dtype, Ints shape, Bytes data) {
  return {.dtype = dtype,
          .shape = std::move(shape),
          .storage = Storage::Constant,
          .data = std::move(data)};
}

Value text_constant(std::string text) {
  return {.literal = Attr::of_text("", std::move(text)), .storage = Storage::Constant};
}

void require_same(const Function& expected, const Function& actual) {
  const auto same_values = [&](const std::vector<ValueId>& a, const std::vector<ValueId>& b) {
    return std::ranges::equal(
        a, b, [&](ValueId x, ValueId y) { return are_same(expected.graph[x], actual.graph[y]); });
  };
  const std::vector<const Op*> wanted = working_ops(expected.graph);
  const std::vector<const Op*> found = working_ops(actual.graph);
  if (wanted.size() != found.size() || !same_values(expected.graph.inputs, actual.graph.inputs) ||
      !same_values(expected.graph.outputs, actual.graph.outputs))
    fail("function '{}' has other ops, inputs or outputs", expected.graph.name);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Op& a = *wanted[i];
    const Op& b = *found[i];
    if (a.type != b.type || !same_values(a.outputs, b.outputs) ||
        !std::ranges::equal(a.attrs, b.attrs, {}, &Attr::name, &Attr::name) ||
        !same_values(a.inputs, b.inputs))
      fail("#{} {} of function '{}' differs", i, a.type, expected.graph.name);
  }
}

}  // namespace modelwhy::coreml
