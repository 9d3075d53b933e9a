// For chips that refuse sin. The angle is brought within half a turn, by parts of 2 pi whose
// multiples fp16 holds exactly, and then folded into a quarter, where four terms are enough.

#include <numbers>

#include "passes/coreml/build.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

void expand_sine(Editor& editor, const Node& node) {
  if (node.type() != "sin" || node.output().dtype != DType::F16) return;
  build::require_fixed(node);
  const auto with = [&](const char* type, ValueId x, double number) {
    return build::binary(editor, type, x, build::scalar(editor, DType::F16, number));
  };
  constexpr double kPi = std::numbers::pi;
  ValueId x = node.op().input("x");
  const ValueId turns = build::unary(editor, "round", with("mul", x, 1 / (2 * kPi)));
  for (const double part : {4.0, 2.0, 0.25, 2 * kPi - 6.25})
    x = build::binary(editor, "sub", x, with("mul", turns, part));
  const ValueId opposite = with("mul", x, -1);
  x = build::binary(editor, "minimum", x, with("add", opposite, kPi));
  x = build::binary(editor, "maximum", x, with("sub", opposite, kPi));
  const ValueId square = build::binary(editor, "mul", x, x);
  ValueId series = with("mul", square, -1.0 / 5040);
  for (const double term : {1.0 / 120, -1.0 / 6})
    series = build::binary(editor, "mul", with("add", series, term), square);
  editor.replace_with(build::binary(editor, "add", x, build::binary(editor, "mul", series, x)));
}

}  // namespace modelwhy::coreml
