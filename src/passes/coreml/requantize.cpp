#include <algorithm>

#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

bool same_argument(const Node& a, const Node& b, std::string_view name) {
  const bool is_shared = a.op().input(name) == b.op().input(name);
  const auto numbers = [&](const Node& node) {
    return node.has(name) ? node.numbers(name) : std::vector<double>{0};
  };
  return is_shared || numbers(a) == numbers(b);
}

// A code is lost if its value overflows, or its scale is zero.
bool keeps_every_code(const Node& dequantize) {
  constexpr double kWidestSpan = 255;
  const double largest = dequantize.output().dtype == DType::F16 ? kLargestHalf : 3e38;
  const auto scales = if_known([&] { return dequantize.numbers("scale"); });
  return !scales || std::ranges::all_of(*scales, [&](double scale) {
    return scale != 0 && std::abs(scale) * kWidestSpan <= largest;
  });
}

}  // namespace

bool cancels(const Node& dequantize, const Node& quantize) {
  return dequantize.type() == "dequantize" && quantize.type() == "quantize" &&
         dequantize.tensor("input").dtype == quantize.output().dtype &&
         same_argument(dequantize, quantize, "scale") &&
         same_argument(dequantize, quantize, "zero_point") &&
         (quantize.tensor("scale").elements() == 1 ||
          same_argument(dequantize, quantize, "axis")) &&
         keeps_every_code(dequantize);
}

void cancel_requantize(Editor& editor, const Node& node) {
  const std::optional<Node> before = editor.source(node.op().input("input"));
  if (before && cancels(*before, node)) editor.replace_with(before->op().input("input"));
}

}  // namespace modelwhy::coreml
