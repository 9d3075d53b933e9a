#include "passes/coreml/editor.h"

#include <gtest/gtest.h>

#include <cmath>

#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/retry.h"

namespace modelwhy::coreml {
namespace {

// x -> cast to `through` -> cast back -> `last` -> y
Function round_trip(DType type, DType through, const std::string& last = "abs") {
  Function function;
  Graph& graph = function.graph;
  const Value tensor{.dtype = type, .shape = {4, 32}};
  const ValueId x = function.add(tensor, "x");
  graph[x].storage = Storage::Input;
  const ValueId middle = function.add(like(tensor, through), "middle");
  const ValueId back = function.add(tensor, "back");
  function.add_cast(x, middle, graph.ops);
  function.add_cast(middle, back, graph.ops);
  Op op{.type = last, .outputs = {function.add(tensor, "y")}};
  pass(op, "x", {back});
  graph.ops.push_back(op);
  graph.inputs = {x};
  graph.outputs = op.outputs;
  return function;
}

// Drops the round trip, whatever it loses.
void drop_casts(Editor& editor, const Node& node) {
  if (node.output().name == "back") editor.replace_with(editor.graph().inputs[0]);
}

TEST(CoreMLEditor, TakesARewriteThatKeepsTheValues) {
  Function function = round_trip(DType::F16, DType::F32);
  RegionVerifier checks;
  EXPECT_EQ(Editor::sweep(function, checks, drop_casts), 1);
  EXPECT_EQ(function.graph.ops.size(), 1);
  EXPECT_EQ(checks.regions, 1);
}

TEST(CoreMLEditor, CatchesARewriteThatChangesTheValues) {
  for (const auto& [type, through] :
       {std::pair(DType::F32, DType::F16), std::pair(DType::I32, DType::F32),
        std::pair(DType::I8, DType::U8), std::pair(DType::U8, DType::Bool)}) {
    Function function = round_trip(type, through);
    RegionVerifier checks;
    EXPECT_THROW(Editor::sweep(function, checks, drop_casts), Mismatch) << name_of(type);
  }
}

TEST(CoreMLEditor, StartsAfreshWithoutAPassThatFails) {
  Function function = round_trip(DType::F32, DType::F16);
  const size_t count = function.graph.ops.size();
  RegionVerifier checks;
  const auto repair = [&](const FailedPasses& failed) {
    checks.pass = "sound";
    Editor::sweep(function, checks, [](Editor& editor, const Node& node) {
      if (node.type() == "abs") editor.replace_with(editor.emit("abs", {{"x", node.op().inputs}}));
    });
    checks.pass = "lossy";
    if (!failed.contains("lossy")) Editor::sweep(function, checks, drop_casts);
  };
  const FailedPasses failed = repair_around_failures(function, checks, {}, repair);
  EXPECT_EQ(failed.size(), 1);
  EXPECT_TRUE(failed.contains("lossy"));
  EXPECT_EQ(function.graph.ops.size(), count);
  EXPECT_EQ(checks.regions, 1);
  EXPECT_THROW(repair_around_failures(function, checks, {"lossy"}, repair), Mismatch);
}

TEST(CoreMLEditor, LeavesAloneWhatCannotBeEvaluated) {
  Function function = round_trip(DType::F16, DType::F32, "acos");
  const size_t count = function.graph.ops.size();
  RegionVerifier checks;
  const auto respell = [](Editor& editor, const Node& node) {
    if (node.type() == "acos") editor.replace_with(editor.emit("abs", {{"x", node.op().inputs}}));
  };
  EXPECT_EQ(Editor::sweep(function, checks, respell), 0);
  EXPECT_EQ(function.graph.ops.size(), count);
  ASSERT_EQ(checks.left_alone.size(), 1);
  EXPECT_EQ(checks.left_alone.begin()->first.second, "the evaluator has no acos");
}

// x [4, 4] -> `type` -> y, with random constants of these shapes as further arguments.
Function one_op(const std::string& type, const std::map<std::string, Ints>& weights) {
  Function function;
  Graph& graph = function.graph;
  const Value tensor{.shape = {4, 4}};
  graph.inputs = {function.add(tensor, "x")};
  graph[graph.inputs[0]].storage = Storage::Input;
  graph.outputs = {function.add(tensor, "y")};
  Op op{.type = type, .outputs = graph.outputs};
  pass(op, "x", graph.inputs);
  for (const auto& [name, shape] : weights) {
    const Bytes data = random_tensor({.shape = shape}, -1, 1, name.size()).data;
    pass(op, name, {function.add_constant(constant_of(DType::F32, shape, data), name, graph.ops)});
  }
  graph.ops.push_back(op);
  return function;
}

// Spells the op anew from the arguments that `change` leaves.
size_t respelled(Function function,
                 const std::function<void(Editor&, Editor::Arguments&)>& change) {
  RegionVerifier checks;
  return Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    if (node.type() == "const") return;
    Editor::Arguments arguments;
    for (const Attr& attr : node.op().attrs)
      arguments.push_back({attr.name, {node.op().input(attr.name)}});
    change(editor, arguments);
    editor.replace_with(editor.emit(node.type(), arguments));
  });
}

TEST(CoreMLEditor, CatchesADroppedBias) {
  const Function linear = one_op("linear", {{"weight", {4, 4}}, {"bias", {4}}});
  EXPECT_EQ(respelled(linear, [](Editor&, Editor::Arguments&) {}), 1);
  const auto drop_bias = [](Editor&, Editor::Arguments& arguments) {
    std::erase_if(arguments, [](const auto& argument) { return argument.first == "bias"; });
  };
  EXPECT_THROW(respelled(linear, drop_bias), Mismatch);
}

TEST(CoreMLEditor, CatchesAWrongAxis) {
  const auto along = [](int64_t axis) {
    return [axis](Editor& editor, Editor::Arguments& arguments) {
      arguments.push_back({"axis", {editor.number(DType::I32, axis)}});
    };
  };
  EXPECT_EQ(respelled(one_op("softmax", {}), along(1)), 1);
  EXPECT_THROW(respelled(one_op("softmax", {}), along(0)), Mismatch);
}

TEST(CoreMLEditor, CatchesAWeightThatIsOffByOneBit) {
  const auto perturbation = [](Editor& editor, Editor::Arguments& arguments) {
    Value weight = editor.graph()[arguments.back().second[0]];
    std::vector<float> numbers = loaded<float>(weight);
    for (float& number : numbers) number = std::nextafter(number, 2.0F);
    weight.data = stored(DType::F32, numbers);
    arguments.back().second = {editor.constant(weight)};
  };
  EXPECT_THROW(respelled(one_op("mul", {{"y", {4}}}), perturbation), Mismatch);
}

// With all axes cut to 2, the values alone would agree.
TEST(CoreMLEditor, RefusesAResultOfAnotherShape) {
  Function function = one_op("relu", {});
  RegionVerifier checks;
  const auto shorten = [](Editor& editor, const Node& node) {
    const ValueId part = editor.emit(
        "slice_by_index", {{"x", node.op().inputs}, {"end", {editor.numbers(DType::I32, {3, 4})}}});
    editor.replace_with(editor.emit("relu", {{"x", {part}}}), 0);
  };
  EXPECT_EQ(Editor::sweep(function, checks, shorten), 0);
  ASSERT_EQ(checks.left_alone.size(), 1);
  EXPECT_EQ(checks.left_alone.begin()->first.second,
            "its type is not that of what would replace it");
}

}  // namespace
}  // namespace modelwhy::coreml
