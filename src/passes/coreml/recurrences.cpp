// An LSTM over a few steps, as in a streaming model, is spelled out in ops that are accepted.

#include <algorithm>

#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

struct Direction {
  std::vector<ValueId> steps;  // each [batch, hidden], in the order of the input
  ValueId h = kNoValue;
  ValueId c = kNoValue;
};

ValueId dense(Editor& editor, ValueId x, ValueId weight, ValueId bias) {
  const int64_t rows = editor.graph()[weight].shape[0];
  if (bias == kNoValue)
    bias = editor.constant(constant_of(DType::F16, {rows}, stored(DType::F16, Ints(rows, 0))));
  return editor.emit("linear", {{"x", {x}}, {"weight", {weight}}, {"bias", {bias}}}, DType::F16);
}

// The gates lie in the order input, forget, output, cell.
Direction unrolled(Editor& editor, const Node& lstm, bool is_second) {
  const Op& op = lstm.op();
  const std::string suffix = is_second ? "_back" : "";
  const Ints& shape = lstm.shape();
  const int64_t hidden = lstm.shape("weight_hh")[1];
  const auto initial = [&](const char* name) {
    return build::slice(editor, op.input(name), 1, is_second ? hidden : 0, hidden);
  };
  const ValueId of_inputs =
      dense(editor, build::reshape(editor, op.input("x"), {shape[0] * shape[1], shape[2]}),
            op.input("weight_ih" + suffix), op.input("bias" + suffix));
  Direction result{std::vector<ValueId>(shape[0]), initial("initial_h"), initial("initial_c")};
  for (int64_t turn = 0; turn < shape[0]; ++turn) {
    const int64_t step =
        is_second || lstm.text("direction", "forward") == "reverse" ? shape[0] - 1 - turn : turn;
    const ValueId of_input = build::slice(editor, of_inputs, 0, step * shape[1], shape[1]);
    const ValueId sums = build::binary(
        editor, "add", of_input, dense(editor, result.h, op.input("weight_hh" + suffix), kNoValue));
    const ValueId gates =
        build::unary(editor, "sigmoid", build::slice(editor, sums, 1, 0, 3 * hidden));
    const auto gated = [&](int64_t gate, ValueId x) {
      return build::binary(editor, "mul", build::slice(editor, gates, 1, gate * hidden, hidden), x);
    };
    const ValueId taken =
        gated(0, build::unary(editor, "tanh", build::slice(editor, sums, 1, 3 * hidden, hidden)));
    result.c = build::binary(editor, "add", taken, gated(1, result.c));
    result.steps[step] = result.h = gated(2, build::unary(editor, "tanh", result.c));
  }
  return result;
}

}  // namespace

bool is_short_recurrence(const Node& node) {
  // A step is 13 ops, and chains of 256 are reported to compile slowly.
  constexpr double kMostSteps = 16;
  return node.type() == "lstm" && node.output().dtype == DType::F16 &&
         size_of(node.tensor("x"), 0) <= kMostSteps;
}

void unroll_recurrence(Editor& editor, const Node& node) {
  if (node.type() != "lstm" || node.output().dtype != DType::F16) return;
  build::require_fixed(node);
  require(is_short_recurrence(node), "it has more than 16 steps");
  require(!node.has("peephole") && !node.has("peephole_back") && !node.has("clip") &&
              node.text("recurrent_activation", "sigmoid") == "sigmoid" &&
              node.text("cell_activation", "tanh") == "tanh" &&
              node.text("activation", "tanh") == "tanh",
          "it has peepholes, a clip or unusual activations");
  const Ints shape = node.output().shape;
  std::vector<Direction> directions = {unrolled(editor, node, false)};
  if (node.text("direction", "forward") == "bidirectional")
    directions.push_back(unrolled(editor, node, true));
  const auto both = [&](const auto& part) {
    std::vector<ValueId> parts(directions.size());
    std::ranges::transform(directions, parts.begin(), part);
    return build::concat(editor, parts, 1);
  };
  const ValueId h = both(&Direction::h);
  const ValueId sequence =
      node.flag("output_sequence")
          ? both([&](const Direction& one) { return build::concat(editor, one.steps, 0); })
          : h;
  editor.replace_all({build::reshape(editor, sequence, shape), h, both(&Direction::c)});
}

}  // namespace modelwhy::coreml
