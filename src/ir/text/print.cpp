#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "ir/elements.h"
#include "ir/text/text.h"

namespace modelwhy {
namespace {

// With a point, so that it reads back as a float.
std::string real_text(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string type_text(const Value& value) {
  if (!value.is_tensor()) return value.dtype == DType::I64 ? "int" : value.describe();
  std::string text = value.describe();
  if (!value.dim_order.empty()) text += fmt::format(" order [{}]", fmt::join(value.dim_order, ","));
  if (!value.quantization) return text;
  const Quantization& steps = *value.quantization;
  return steps.scheme == Quantization::Scheme::PerTensor
             ? fmt::format("{} quantized({}, {})", text, steps.scale, steps.zero_point)
             : text + " quantized(...)";
}

std::string contents_text(const Value& constant) {
  constexpr int64_t kMostShown = 16;
  if (constant.data.empty() || constant.quantization || constant.dtype > DType::F64 ||
      constant.dtype == DType::I4)
    return "...";
  if (const auto number = uniform_element(constant)) return fmt::format("{}", *number);
  return constant.elements() > kMostShown
             ? "..."
             : fmt::format("[{}]", fmt::join(elements_of(constant), ","));
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph) {}

  std::string print() && {
    for (const ValueId input : graph_.inputs) text_ += fmt::format("input {}\n", defined(input));
    for (const Op& op : graph_.ops) print(op);
    const std::vector<std::string> results = names_of(graph_.outputs);
    return text_ + fmt::format("return {}\n", fmt::join(results, ", "));
  }

 private:
  std::string defined(ValueId value) {
    const size_t number = numbers_.emplace(value, numbers_.size()).first->second;
    return fmt::format("%{}: {}", number, type_text(graph_[value]));
  }

  // Declares the constants and states among them that are new.
  std::vector<std::string> names_of(const std::vector<ValueId>& values) {
    std::vector<std::string> names;
    for (const ValueId id : values) {
      if (!numbers_.contains(id)) {
        text_ += graph_[id].storage == Storage::State
                     ? fmt::format("state {}\n", defined(id))
                     : fmt::format("const {} = {}\n", defined(id), contents_text(graph_[id]));
      }
      names.push_back(fmt::format("%{}", numbers_.at(id)));
    }
    return names;
  }

  static std::string argument(const Attr& attr, const std::vector<std::string>& inputs) {
    using enum Attr::Type;
    if (attr.type == None) return "none";
    if (attr.type == Bool) return attr.integer != 0 ? "true" : "false";
    if (attr.type == Int) return std::to_string(attr.integer);
    if (attr.type == Float) return real_text(attr.real);
    if (attr.type == Text) return fmt::format("{:?}", attr.text);
    if (attr.type == Input) return inputs.at(attr.integer);
    std::vector<std::string> items;
    items.reserve(attr.items.size());
    for (const Attr& item : attr.items) items.push_back(argument(item, inputs));
    return fmt::format("{}[{}]", attr.type == OptionalTensorList ? "?" : "", fmt::join(items, ","));
  }

  static bool is_result(const Attr& attr) {
    return attr.type == Attr::Type::Output || std::ranges::any_of(attr.items, is_result);
  }

  void print(const Op& op) {
    const std::vector<std::string> inputs = names_of(op.inputs);
    std::vector<std::string> arguments;
    if (op.is_xnnpack() || op.attrs.empty()) arguments = inputs;
    for (const Attr& attr : op.attrs) {
      if (!is_result(attr))
        arguments.push_back((op.is_xnnpack() ? attr.name + "=" : "") + argument(attr, inputs));
    }
    std::vector<std::string> results;
    results.reserve(op.outputs.size());
    for (const ValueId output : op.outputs) results.push_back(defined(output));
    text_ += fmt::format("{}{}{}({})\n", fmt::join(results, ", "), results.empty() ? "" : " = ",
                         op.name, fmt::join(arguments, ", "));
  }

  const Graph& graph_;
  std::map<ValueId, size_t> numbers_;
  std::string text_;
};

}  // namespace

std::string to_text(const Graph& graph) { return Printer(graph).print(); }

}  // namespace modelwhy
