#include "passes/coreml/editor.h"

#include <gtest/gtest.h>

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
  Checks checks;
  EXPECT_EQ(Editor::sweep(function, checks, drop_casts), 1);
  EXPECT_EQ(function.graph.ops.size(), 1);
  EXPECT_EQ(checks.regions, 1);
}

TEST(CoreMLEditor, CatchesARewriteThatChangesTheValues) {
  for (const auto& [type, through] :
       {std::pair(DType::F32, DType::F16), std::pair(DType::I32, DType::F32),
        std::pair(DType::I8, DType::U8), std::pair(DType::U8, DType::Bool)}) {
    Function function = round_trip(type, through);
    Checks checks;
    EXPECT_THROW(Editor::sweep(function, checks, drop_casts), Mismatch) << name_of(type);
  }
}

TEST(CoreMLEditor, LeavesAloneWhatCannotBeEvaluated) {
  Function function = round_trip(DType::F16, DType::F32, "acos");
  const size_t count = function.graph.ops.size();
  Checks checks;
  const auto respell = [](Editor& editor, const Node& node) {
    if (node.type() == "acos") editor.replace_with(editor.emit("abs", {{"x", node.op().inputs}}));
  };
  EXPECT_EQ(Editor::sweep(function, checks, respell), 0);
  EXPECT_EQ(function.graph.ops.size(), count);
  ASSERT_EQ(checks.left_alone.size(), 1);
  EXPECT_EQ(checks.left_alone.begin()->first.second, "the evaluator has no acos");
}

}  // namespace
}  // namespace modelwhy::coreml
