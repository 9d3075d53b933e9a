#include <algorithm>
#include <map>
#include <random>

#include "base/text.h"
#include "ir/ops/arguments.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "ir/text/line.h"
#include "ir/text/text.h"

namespace modelwhy {
namespace {

using Type = Attr::Type;

Ints parse_ints(TextLine& line) {
  Ints items;
  line.expect("[");
  line.list("]", [&] { items.push_back(static_cast<int64_t>(line.number())); });
  return items;
}

DType dtype_named(const std::string& name) {
  for (int dtype = 0; dtype <= static_cast<int>(DType::C128); ++dtype) {
    if (name_of(static_cast<DType>(dtype)) == name) return static_cast<DType>(dtype);
  }
  fail("there is no type '{}'", name);
}

Value parse_type(TextLine& line) {
  if (line.take("int")) return {.dtype = DType::I64, .literal = Attr::of_int("", 0)};
  Value value{.dtype = dtype_named(line.word())};
  value.dynamic = line.take("<=");
  value.shape = parse_ints(line);
  if (line.take("order")) {
    value.dim_order = parse_ints(line);
    value.shape = permuted(value.shape, value.dim_order);
  }
  if (line.take("quantized(")) {
    Quantization steps{.scale = static_cast<float>(line.number())};
    line.expect(",");
    steps.zero_point = static_cast<int32_t>(line.number());
    line.expect(")");
    value.quantization = steps;
  }
  return value;
}

Bytes parse_contents(TextLine& line, const Value& type, size_t seed) {
  std::vector<double> elements;
  if (line.take("...")) {
    constexpr double kRange = 0x1p32;
    const double size = is_float(type.dtype) ? 1 : INT8_MAX;
    std::mt19937 random(seed);
    elements.resize(type.elements());
    for (double& element : elements)
      element = size * (2 * static_cast<double>(random()) / kRange - 1);
  } else if (line.take("[")) {
    line.list("]", [&] { elements.push_back(line.number()); });
  } else {
    elements.assign(type.elements(), line.number());
  }
  if (std::ssize(elements) != type.elements())
    fail("{} has {} elements, not {}", type.describe(), type.elements(), elements.size());
  return encode_elements(type.dtype, elements);
}

class GraphParser {
 public:
  Graph parse(std::string_view text) && {
    for (size_t number = 1; const std::string& content : split(text, '\n')) {
      TextLine line(content);
      within(fmt::format("line {}", number++), [&] {
        if (!line.is_at_end()) statement(line);
        if (!line.is_at_end()) fail("it goes on after its end");
      });
    }
    verify(graph_);
    return std::move(graph_);
  }

 private:
  void statement(TextLine& line) {
    if (line.is_at("%")) return operation(line);
    const std::string keyword = line.word();
    if (keyword == "return") {
      do {
        graph_.outputs.push_back(used(line));
      } while (line.take(","));
      return;
    }
    const std::map<std::string, Storage> kinds = {
        {"input", Storage::Input}, {"const", Storage::Constant}, {"state", Storage::State}};
    if (!kinds.contains(keyword)) fail("no statement begins with '{}'", keyword);
    line.expect("%");
    const std::string name = line.word();
    line.expect(":");
    Value value = parse_type(line);
    value.storage = kinds.at(keyword);
    if (value.is_constant()) {
      line.expect("=");
      value.data = parse_contents(line, value, names_.size());
    }
    if (value.storage == Storage::State)
      value.data = Bytes::of(std::vector<uint8_t>(value.bytes()));
    const ValueId id = define(name, std::move(value));
    if (keyword == "input") graph_.inputs.push_back(id);
  }

  ValueId define(const std::string& name, Value value) {
    if (names_.contains(name)) fail("%{} is defined twice", name);
    return names_[name] = graph_.add(std::move(value));
  }

  ValueId used(TextLine& line) const {
    line.expect("%");
    const std::string name = line.word();
    if (!names_.contains(name)) fail("%{} is not defined", name);
    return names_.at(name);
  }

  Attr argument(TextLine& line, Op& op) const {
    if (line.is_at("%")) {
      op.inputs.push_back(used(line));
      return Attr::of_slot(Type::Input, op.inputs.size() - 1);
    }
    if (line.take("\"")) {
      Attr text = Attr::of_text("", line.word());
      line.expect("\"");
      return text;
    }
    if (line.is_at("?") || line.is_at("[")) return list_argument(line, op);
    const std::string word = line.word();
    if (word == "none") return {};
    if (word == "true" || word == "false")
      return {.type = Type::Bool, .integer = word == "true" ? 1 : 0};
    const double number = TextLine::number_in(word);
    return word.find_first_of(".en") == std::string::npos
               ? Attr::of_int("", std::strtoll(word.c_str(), nullptr, 10))
               : Attr::of_float("", number);
  }

  Attr list_argument(TextLine& line, Op& op) const {
    Attr list{.type = line.take("?") ? Type::OptionalTensorList : Type::IntList};
    line.expect("[");
    line.list("]", [&] { list.items.push_back(argument(line, op)); });
    if (list.type != Type::IntList || list.items.empty()) return list;
    const Attr& first = list.items[0];
    if (first.type == Type::Float) list.type = Type::FloatList;
    if (first.type == Type::Input && graph_[op.inputs[first.integer]].is_tensor())
      list.type = Type::TensorList;
    return list;
  }

  Op node(TextLine& line, const std::string& type) const {
    const OpDef* known = executorch::find_node_type(type);
    if (known == nullptr) fail("XNNPACK has no node {}", type);
    Op op = executorch::xnn_op(known->xnn, {});
    line.list(")", [&] {
      if (line.is_at("%")) return op.inputs.push_back(used(line));
      const std::string name = line.word();
      line.expect("=");
      op.attrs.push_back(argument(line, op));
      op.attrs.back().name = name;
    });
    executorch::verify_operands(op);
    return op;
  }

  Op kernel(TextLine& line, const std::string& name) const {
    if (name.find("::") == std::string::npos) fail("there is no op '{}'", name);
    Op op = executorch::kernel_op(name);
    line.list(")", [&] { op.attrs.push_back(argument(line, op)); });
    executorch::name_arguments(op);
    return op;
  }

  Op view(TextLine& line) const {
    Op op = executorch::view_op(used(line), kNoValue);
    op.outputs.clear();
    line.expect(")");
    return op;
  }

  Op join_of(TextLine& line) const {
    Op op = executorch::join_op({used(line)}, kNoValue);
    while (line.take(",")) op.inputs.push_back(used(line));
    op.outputs.clear();
    line.expect(")");
    return op;
  }

  Value inferred(const Op& op) const {
    if (!op.is_xnnpack()) fail("the result of {} needs a type", op.name);
    return {.dtype = graph_[op.operand()].dtype,
            .shape = executorch::node_output_shape(graph_, op),
            .dynamic = std::ranges::any_of(op.inputs,
                                           [&](ValueId input) { return graph_[input].dynamic; })};
  }

  void operation(TextLine& line) {
    std::vector<std::pair<std::string, std::optional<Value>>> results;
    line.list("=", [&] {
      line.expect("%");
      results.emplace_back(line.word(), std::nullopt);
      if (line.take(":")) results.back().second = parse_type(line);
    });
    const std::string name = line.word();
    line.expect("(");
    constexpr std::string_view kNodePrefix = "XNN";
    const bool is_node = name.starts_with(kNodePrefix);
    const bool has_instruction = name != "view" && name != "join";
    Op op = name == "view"   ? view(line)
            : name == "join" ? join_of(line)
            : is_node        ? node(line, name.substr(kNodePrefix.size()))
                             : kernel(line, name);
    for (const auto& [result, type] : results) {
      Value value = type ? *type : inferred(op);
      if (executorch::is_in_place_kernel(name)) value.memory.overwrites = op.operand();
      if (op.is(Aten::EtView)) value.memory.planned = false;
      op.outputs.push_back(define(result, std::move(value)));
    }
    if (has_instruction) op.instruction = static_cast<int32_t>(graph_.ops.size());
    if (has_instruction && !is_node) executorch::add_result_arguments(op, op.outputs.size());
    graph_.ops.push_back(std::move(op));
  }

  Graph graph_{.name = "forward"};
  std::map<std::string, ValueId> names_;
};

}  // namespace

Graph parse_graph(std::string_view text) { return GraphParser().parse(text); }

}  // namespace modelwhy
