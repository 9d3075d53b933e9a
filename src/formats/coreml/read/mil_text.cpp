// The text that Core ML's compiler writes as model.mil, and its planner as analytics.mil:
//
//   program(1.3)
//   [buildInfo = dict<string, string>({{"coremlc-version", "3600.25.1"}})]
//   {
//       func main<ios18>(tensor<fp16, [1, ?]> x) [ATTRIBUTES] {
//           int32 axis = const()[val = int32(-1)];
//           tensor<fp16, [1, ?]> y = softmax(axis = axis, x = x)[name = string("y")];
//       } -> (y);
//   }
//
// Version 1.0 writes a scalar as tensor<int32, []>(1). A weight is written
// tensor<fp16, [8]>(BLOBFILE(path = string("@model_path/weights/weight.bin"), offset =
// uint64(64))).

#include "formats/coreml/read/mil_text.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/literals.h"

namespace modelwhy::coreml::mil {
namespace {

// Of one literal. A classifier has some 20,000 labels.
constexpr int64_t kMostItems = 1'000'000;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::optional<DType> dtype_named(std::string_view name) {
  static const std::map<std::string_view, DType> dtypes = {
      {"bool", DType::Bool},  {"fp16", DType::F16},           {"fp32", DType::F32},
      {"fp64", DType::F64},   {"bf16", DType::BF16},          {"int4", DType::I4},
      {"int8", DType::I8},    {"int16", DType::I16},          {"int32", DType::I32},
      {"int64", DType::I64},  {"uint1", DType::U1},           {"uint2", DType::U2},
      {"uint3", DType::U3},   {"uint4", DType::U4},           {"uint6", DType::U6},
      {"uint8", DType::U8},   {"uint16", DType::U16},         {"uint32", DType::U32},
      {"uint64", DType::U64}, {"fp8e4m3fn", DType::F8E4M3FN}, {"fp8e5m2", DType::F8E5M2}};
  const auto found = dtypes.find(name);
  return found == dtypes.end() ? std::nullopt : std::optional(found->second);
}

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '@' || c == '.';
}

void collect_numbers(const Attr& tree, std::vector<double>& numbers) {
  if (tree.is_number()) numbers.push_back(tree.as_number());
  for (const Attr& item : tree.items) collect_numbers(item, numbers);
}

// Words, numbers, strings and punctuation, with the place of any mistake.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {
    if (text_.starts_with(kByteOrderMark)) at_ = kByteOrderMark.size();
  }

  // The next character that is not white space, or 0 at the end.
  char peek() {
    for (; at_ < text_.size(); ++at_) {
      if (std::isspace(static_cast<unsigned char>(text_[at_])) == 0) return text_[at_];
      if (text_[at_] == '\n') ++line_;
    }
    return 0;
  }

  bool accept(std::string_view token) {
    peek();
    const bool found = text_.substr(at_).starts_with(token);
    if (found) at_ += token.size();
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(fmt::format("'{}'", token));
  }

  std::string_view word() {
    const std::string_view found = run_of(is_word_character);
    if (found.empty()) expected("a name");
    return found;
  }

  // The character after the next word.
  char after_word() const {
    Scanner ahead = *this;
    ahead.run_of(is_word_character);
    return ahead.peek();
  }

  double number() {
    const Scanner start = *this;
    const std::string digits(
        run_of([](char c) { return is_word_character(c) || c == '-' || c == '+'; }));
    if (digits == "true" || digits == "false") return digits == "true" ? 1 : 0;
    char* end = nullptr;
    const double value = std::strtod(digits.c_str(), &end);
    if (digits.empty() || *end != 0) Scanner(start).expected("a number");
    return value;
  }

  std::string quoted() {
    expect("\"");
    std::string value;
    for (; at_ < text_.size() && text_[at_] != '"' && text_[at_] != '\n'; ++at_) {
      if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
      value += text_[at_];
    }
    if (at_ == text_.size() || text_[at_] != '"') mistake("a string is not closed");
    ++at_;
    return value;
  }

  void skip_to(char stop) {
    const size_t end = std::min(text_.find(stop, at_), text_.size());
    line_ += static_cast<int>(std::ranges::count(text_.substr(at_, end - at_), '\n'));
    at_ = end;
  }

  int line() {
    peek();
    return line_;
  }

  [[noreturn]] void mistake(std::string_view what) const {
    const size_t line_start = at_ == 0 ? 0 : text_.rfind('\n', at_ - 1) + 1;
    fail("line {}, column {}: {}", line_, at_ - line_start + 1, what);
  }

  [[noreturn]] void expected(std::string_view what) {
    const char found = peek();
    if (at_ == text_.size()) mistake(fmt::format("expected {}, but the file ends", what));
    const bool is_plain = std::isprint(static_cast<unsigned char>(found)) != 0;
    mistake(fmt::format("expected {}, found {}", what,
                        is_plain ? fmt::format("'{}'", found) : "a byte that is not text"));
  }

 private:
  template <typename Belongs>
  std::string_view run_of(Belongs&& belongs) {
    peek();
    const size_t start = at_;
    while (at_ < text_.size() && belongs(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  std::string_view text_;
  size_t at_ = 0;
  int line_ = 1;
};

class Parser {
 public:
  Parser(std::string_view text, bool with_weights)
      : in_(text), most_kept_(with_weights ? kMostItems / 2 : kMostKeptElements) {}

  std::vector<Function> program() {
    in_.expect("program");
    in_.expect("(");
    in_.number();
    in_.expect(")");
    attributes();
    in_.expect("{");
    std::vector<Function> functions;
    while (!in_.accept("}")) {
      functions.push_back(function());
      require_at_most(functions.size(), kLongestList, "functions");
    }
    if (in_.peek() != 0) in_.expected("the end of the file");
    return functions;
  }

 private:
  // Reads items with commas between them, up to and including `close`.
  template <typename ReadItem>
  void list(std::string_view close, ReadItem&& read_item) {
    if (in_.accept(close)) return;
    nested([&] {
      read_item();
      while (in_.accept(",")) read_item();
    });
    in_.expect(close);
  }

  template <typename Read>
  void nested(Read&& read) {
    if (++depth_ > kDeepestNesting)
      in_.mistake(fmt::format("nested too deeply; the limit is {}", kDeepestNesting));
    read();
    --depth_;
  }

  Ints shape() {
    Ints sizes;
    in_.expect("[");
    list("]", [&] {
      const double size = in_.accept("?") ? -1 : in_.number();
      if (!(size >= -1 && size <= INT32_MAX)) in_.mistake("impossible size");
      sizes.push_back(static_cast<int64_t>(size));
    });
    if (sizes.size() > kHighestRank)
      in_.mistake(fmt::format("a tensor has {} axes; the limit is {}", sizes.size(), kHighestRank));
    return sizes;
  }

  // The planner's tensor_buffer<fp16, shape=[...], strides=[...]> reads as its tensor.
  Type type() {
    const std::string_view name = in_.word();
    if (const auto dtype = dtype_named(name)) return {.dtype = *dtype};
    if (name == "string") return {.form = Type::Form::Text};
    if (!in_.accept("<")) in_.mistake(fmt::format("unknown type '{}'", name.substr(0, 40)));
    std::optional<Type> first;
    std::optional<Ints> sizes;
    list(">", [&] {
      const bool is_named = in_.after_word() == '=';
      if (is_named && in_.word() != "shape") {
        in_.expect("=");
        tree();
      } else if (is_named ? in_.accept("=") : in_.peek() == '[') {
        sizes = shape();
      } else if (std::isdigit(static_cast<unsigned char>(in_.peek())) != 0) {
        in_.number();
      } else if (!in_.accept("?")) {
        const Type inner = type();
        if (!first) first = inner;
      }
    });
    Type result = first.value_or(Type{});
    if (sizes) result.shape = *sizes;
    if (name == "state") result.form = Type::Form::State;
    if (name != "state" && !sizes) result.form = Type::Form::Other;
    return result;
  }

  Attr tree() {
    if (++items_ > kMostItems)
      in_.mistake(fmt::format("a statement has too many items; the limit is {}", kMostItems));
    if (in_.peek() == '"') return Attr::of_text("", in_.quoted());
    for (const std::string_view brackets : {"[]", "{}", "()"}) {
      if (!in_.accept(brackets.substr(0, 1))) continue;
      Attr branch{.type = Attr::Type::FloatList};
      list(brackets.substr(1), [&] { branch.items.push_back(tree()); });
      return branch;
    }
    if (!starts_literal()) return Attr::of_float("", in_.number());
    Attr typed;
    nested([&] { typed = literal().tree; });
    return typed;
  }

  bool starts_literal() { return in_.after_word() == '<' || in_.after_word() == '('; }

  void blob_reference(Literal& value) {
    in_.expect("(");
    list(")", [&] {
      const std::string_view key = in_.word();
      in_.expect("=");
      const Attr field = tree();
      if (key == "path") value.blob_path = field.text;
      if (key == "offset") value.blob_offset = std::llround(field.real);
    });
    if (!value.blob_path) in_.mistake("BLOBFILE has no path");
  }

  Literal literal() {
    Literal value{.type = type()};
    const Ints& sizes = value.type.shape;
    const bool is_numeric =
        value.type.form == Type::Form::Tensor && std::ranges::count(sizes, -1) == 0;
    double count = 1;
    for (const int64_t size : sizes) count *= static_cast<double>(size);
    in_.expect("(");
    if (in_.accept("BLOBFILE")) {
      blob_reference(value);
    } else if (is_numeric && count > static_cast<double>(most_kept_)) {
      in_.skip_to(')');  // inline weights can fill a gigabyte
    } else if (in_.peek() != ')') {
      value.tree = tree();
    }
    in_.expect(")");
    const DType dtype = value.type.dtype;
    if (is_numeric && value.tree.type != Attr::Type::None && dtype <= DType::F64 &&
        dtype != DType::I4) {
      std::vector<double> numbers;
      collect_numbers(value.tree, numbers);
      value.data = data_of_numbers(dtype, numbers);
      value.tree.items = {};
    }
    return value;
  }

  std::map<std::string, Literal> attributes() {
    std::map<std::string, Literal> found;
    if (!in_.accept("[")) return found;
    list("]", [&] {
      const std::string name(in_.word());
      in_.expect("=");
      found[name] = literal();
    });
    return found;
  }

  Variable variable() {
    Variable declared{.type = type()};
    declared.name = in_.word();
    return declared;
  }

  std::vector<Binding> bindings() {
    std::vector<Binding> found;
    const auto read_one = [&] {
      found.push_back(starts_literal() ? Binding{.literal = literal()}
                                       : Binding{.name = std::string(in_.word())});
    };
    if (in_.accept("(")) {
      list(")", read_one);
    } else {
      read_one();
    }
    return found;
  }

  // What follows the inputs of a function or block.
  void body(Block& block) {
    in_.expect("{");
    nested([&] {
      while (!in_.accept("}")) block.operations.push_back(operation());
    });
    in_.expect("->");
    in_.expect("(");
    list(")", [&] { block.outputs.emplace_back(in_.word()); });
  }

  Block inner_block() {
    Block block;
    while (is_word_character(in_.peek())) in_.word();  // a label
    if (in_.accept("(")) list(")", [&] { block.inputs.push_back(variable()); });
    attributes();
    body(block);
    in_.accept(",");
    return block;
  }

  void count_op(bool is_constant) {
    if (is_constant) return require_at_most(++constants_, kMostConstants, "constants");
    require_at_most(++ops_, kMostModelOps, "ops");
  }

  Operation operation() {
    Operation op{.line = in_.line()};
    items_ = 0;
    if (in_.after_word() != '(') list("=", [&] { op.outputs.push_back(variable()); });
    op.type = without_opset(in_.word());
    count_op(op.type == "const");
    if (in_.accept("<")) list(">", [&] { in_.word(); });
    in_.expect("(");
    list(")", [&] {
      const std::string name(in_.word());
      in_.expect("=");
      op.arguments[name] = bindings();
    });
    op.attributes = attributes();
    const bool has_blocks = op.type == "cond" || op.type == "while_loop";
    while (has_blocks && in_.peek() != ';') op.blocks.push_back(inner_block());
    in_.expect(";");
    return op;
  }

  Function function() {
    in_.expect("func");
    Function parsed{.name = std::string(in_.word())};
    in_.expect("<");
    if (in_.accept("ios")) {
      parsed.ios_version = static_cast<int>(std::lround(in_.number()));
    } else {
      in_.word();
    }
    in_.expect(">");
    in_.expect("(");
    list(")", [&] { parsed.body.inputs.push_back(variable()); });
    parsed.attributes = attributes();
    body(parsed.body);
    in_.expect(";");
    return parsed;
  }

  Scanner in_;
  int64_t most_kept_;  // elements of an inline constant
  int depth_ = 0;
  int64_t items_ = 0;
  uint64_t ops_ = 0;
  uint64_t constants_ = 0;
};

}  // namespace

bool is_text(std::string_view text) {
  Scanner in(text);
  return in.accept("program") && in.accept("(");
}

std::vector<Function> parse_text(std::string_view text, bool with_weights) {
  return Parser(text, with_weights).program();
}

std::vector<std::string> names_of(const std::vector<Function>& functions) {
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const Function& function : functions) names.push_back(function.name);
  return names;
}

}  // namespace modelwhy::coreml::mil
