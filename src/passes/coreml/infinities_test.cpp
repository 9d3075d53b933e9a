#include "passes/coreml/infinities.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/node.h"
#include "formats/coreml/write/function.h"

namespace modelwhy::coreml {
namespace {

// Ops in fp16 on a mask of [1, 0].
class MaskArithmetic : public testing::Test {
 protected:
  ValueId number(double value) {
    return graph.add(constant_of(DType::F16, {}, stored(DType::F16, std::vector{value})));
  }

  ValueId add_op(const std::string& type, const std::map<std::string, ValueId>& arguments) {
    const DType dtype = type == "greater" ? DType::Bool : DType::F16;
    Op op{.type = type, .outputs = {graph.add({.dtype = dtype, .shape = {2}})}};
    for (const auto& [name, id] : arguments) pass(op, name, {id});
    graph.ops.push_back(op);
    return op.outputs[0];
  }

  ValueId bias(double filler) {
    return add_op("mul",
                  {{"x", add_op("sub", {{"x", number(1)}, {"y", mask}})}, {"y", number(filler)}});
  }

  ValueId selected(ValueId kept, ValueId masked) {
    const ValueId condition = add_op("greater", {{"x", mask}, {"y", number(0)}});
    return add_op("select", {{"cond", condition}, {"a", kept}, {"b", masked}});
  }

  // By the reference evaluator, which the trace must agree with.
  bool gives_nan(ValueId output) {
    graph.outputs = {output};
    coreml::Run run(graph);
    run.set(mask, constant_of(DType::F16, {2}, stored(DType::F16, std::vector{1.0, 0.0})));
    for (const Op& op : graph.ops) run.step(op);
    const bool has_nan =
        std::ranges::any_of(loaded(run[output]), [](double x) { return std::isnan(x); });
    EXPECT_EQ(trace_infinities(graph).nans.size(), has_nan ? 1U : 0U);
    return has_nan;
  }

  Graph graph;
  const ValueId mask = graph.add({.dtype = DType::F16, .shape = {2}, .storage = Storage::Input});
};

TEST_F(MaskArithmetic, TheLowestFloatIsInfiniteInFp16AndMeetsAZero) {
  EXPECT_TRUE(gives_nan(bias(std::numeric_limits<float>::lowest())));
}

TEST_F(MaskArithmetic, AFiniteConstantIsSound) { EXPECT_FALSE(gives_nan(bias(-kLargestHalf))); }

TEST_F(MaskArithmetic, SelectingAnInfinityIsSound) {
  EXPECT_FALSE(gives_nan(selected(number(0), number(-HUGE_VAL))));
}

TEST_F(MaskArithmetic, ASelectDropsTheNan) {
  EXPECT_FALSE(gives_nan(selected(number(0), bias(-HUGE_VAL))));
}

TEST_F(MaskArithmetic, AnInfinityMeetsItsNegative) {
  const ValueId masked = selected(number(0), number(-HUGE_VAL));
  EXPECT_TRUE(gives_nan(add_op("add", {{"x", masked}, {"y", number(HUGE_VAL)}})));
}

}  // namespace
}  // namespace modelwhy::coreml
