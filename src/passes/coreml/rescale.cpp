// The squares in a root mean square overflow fp16 long before their inputs do. Dividing the input
// by a power of two, and making up for it after the root, changes no bit in fp32.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/build.h"
#include "passes/coreml/overflows.h"
#include "passes/coreml/repairs.h"
#include "passes/coreml/whole_function.h"

namespace modelwhy::coreml {
namespace {

bool is_square(const Node& node) {
  const bool is_power = node.type() == "pow" && node.tensor("y").is_constant() &&
                        node.numbers("y") == std::vector{2.0};
  return is_power || node.type() == "square" ||
         (node.type() == "mul" && node.op().input("x") == node.op().input("y"));
}

void rescale_root(Editor& editor, const Node& root, const std::map<ValueId, double>& squares) {
  if ((root.type() != "rsqrt" && root.type() != "sqrt") || root.output().dtype != DType::F32)
    return;
  const std::optional<Node> sum = build::made_by(editor, root.op().input("x"), "add");
  const std::optional<Node> mean =
      build::made_by(editor, (sum ? *sum : root).op().input("x"), "reduce_mean");
  if (!mean || (sum && (!sum->tensor("y").is_constant() || sum->tensor("y").rank() != 0))) return;
  const auto largest = squares.find(mean->op().input("x"));
  if (largest == squares.end() || largest->second <= kLargestHalf) return;
  constexpr double kLargestSquare = 0x1p12;  // so that inputs 4 times as large still fit
  const double scale = std::exp2(std::floor(std::log2(kLargestSquare / largest->second) / 2));
  const auto number = [&](double value) { return build::scalar(editor, DType::F32, value); };
  const Node square = editor.source(largest->first).value();
  const ValueId x = build::binary(editor, "mul", square.op().input("x"), number(scale));
  ValueId y = build::redone(editor, *mean, {{"x", build::binary(editor, "mul", x, x)}});
  if (sum)
    y = build::redone(editor, *sum,
                      {{"x", y}, {"y", number(sum->numbers("y").at(0) * scale * scale)}});
  build::Replaced replaced = {{"x", y}};
  if (root.has("epsilon"))
    replaced.emplace_back("epsilon", number(root.numbers("epsilon").at(0) * scale * scale));
  y = build::redone(editor, root, replaced);
  editor.replace_with(
      build::binary(editor, "mul", y, number(root.type() == "rsqrt" ? scale : 1 / scale)));
}

}  // namespace

size_t rescale_squares(Function& function, RegionVerifier& checks,
                       const std::map<ValueId, Value>& examples) {
  const Graph& graph = function.graph;
  const auto squares_floats = [&](const Op& op) {
    return if_known([&] {
             return is_square(Node(graph, op)) && Node(graph, op).output().dtype == DType::F32;
           })
        .value_or(false);
  };
  if (std::ranges::none_of(graph.ops, squares_floats)) return 0;
  std::map<ValueId, double> squares;
  try {
    run_function(graph, with_made_up_inputs(function, examples), Gaps::MakeUp,
                 [&](const Op& op, Run& run) {
                   if (squares_floats(op))
                     squares[op.outputs[0]] = largest_magnitude(run[op.outputs[0]]);
                 });
  } catch (const Error&) {  // too large to evaluate
    return 0;
  }
  return Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    if (build::is_fixed(node)) rescale_root(editor, node, squares);
  });
}

}  // namespace modelwhy::coreml
