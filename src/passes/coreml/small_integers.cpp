// Masks are often counted and combined in int32. Where they begin as booleans and provably stay
// within 2,048, fp16 holds every value exactly.

#include <algorithm>

#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/build.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr double kLargestCount = 2048;
constexpr int kDeepest = 16;

class Halver {
 public:
  explicit Halver(Editor& editor) : editor_(editor) {}

  struct Half {
    ValueId id = kNoValue;
    double largest = 0;  // in magnitude
  };

  Half of(ValueId value, int depth = 0) {
    if (!done_.contains(value)) {
      const Half half = made_anew(value, depth);
      require(half.largest <= kLargestCount,
              "its integers may pass 2,048, beyond which fp16 cannot count");
      done_[value] = half;
    }
    return done_.at(value);
  }

 private:
  Half made_anew(ValueId value, int depth) {
    constexpr const char* kUnbounded = "nothing bounds its integers, so fp16 may not hold them";
    if (const Value old = editor_.graph()[value]; old.is_constant()) {
      const std::vector<double> numbers = loaded(old);
      const auto [least, most] = std::ranges::minmax(numbers);
      return {editor_.constant(constant_of(DType::F16, old.shape, stored(DType::F16, numbers))),
              std::max(-least, most)};
    }
    const std::optional<Node> node = editor_.source(value);
    require(node && depth < kDeepest && node->op().outputs.size() == 1, kUnbounded);
    build::require_fixed(*node);
    const std::string& type = node->type();
    if (type == "cast") {
      require(node->tensor("x").dtype == DType::Bool, kUnbounded);
      return {build::cast(editor_, node->op().input("x"), DType::F16), 1};
    }
    const bool chooses = type == "select" || type == "maximum" || type == "minimum";
    const bool sums = type == "reduce_sum" || type == "cumsum";
    const bool is_arithmetic = type == "add" || type == "sub" || type == "mul";
    const bool keeps = (node->family() == Family::Reshape && type != "reshape_like") ||
                       type == "transpose" || type == "tile" || type == "slice_by_index" ||
                       type == "reduce_max" || type == "reduce_min" || type == "abs";
    require(chooses || sums || is_arithmetic || keeps, kUnbounded);
    build::Replaced replaced;
    double largest = type == "mul" ? 1 : 0;
    for (const char* name : {"x", "y", "a", "b"}) {
      if (!node->has(name)) continue;
      const Half half = of(node->op().input(name), depth + 1);
      replaced.emplace_back(name, half.id);
      largest = type == "mul"   ? largest * half.largest
                : is_arithmetic ? largest + half.largest
                                : std::max(largest, half.largest);
    }
    if (type == "cumsum") largest *= size_of(node->tensor("x"), node->integer("axis", 0));
    if (type == "reduce_sum")
      largest *= elements_in(node->tensor("x")) / elements_in(node->output());
    return {build::redone(editor_, *node, replaced, DType::F16), largest};
  }

  Editor& editor_;
  std::map<ValueId, Half> done_;
};

}  // namespace

void count_in_halves(Editor& editor, const Node& node) {
  const bool compares = node.family() == Family::Compare;
  const DType result = node.output().dtype;
  if ((!compares && (node.type() != "cast" || !(is_float(result) || result == DType::Bool))) ||
      node.tensor("x").dtype != DType::I32)
    return;
  build::require_fixed(node);
  Halver halver(editor);
  const ValueId x = halver.of(node.op().input("x")).id;
  editor.replace_with(
      compares ? build::redone(editor, node, {{"x", x}, {"y", halver.of(node.op().input("y")).id}})
               : build::cast(editor, x, result));
}

}  // namespace modelwhy::coreml
