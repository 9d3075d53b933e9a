#include "report/flame/flame.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "tasks/op_rows.h"

namespace modelwhy {
namespace {

TEST(Flame, NestsOpsInThePartsOfTheirModulePaths) {
  const OpTable table{
      .rows = {{.index = 0, .type = "mm", .device = "kernel", .time_ms = 2, .module = "layers.0"},
               {.index = 1, .type = "Add", .device = "xnnpack", .time_ms = 1, .module = "layers.1"},
               {.index = 2, .type = "a;b", .device = "kernel", .time_ms = 0.5}},
      .total_ms = 4,
      .rest_ms = 0.5};
  EXPECT_EQ(folded_text(flame_of({{&table, "forward"}}, "m.pte", OpLayout::ByModule)),
            "forward;(between ops) 500000\n"
            "forward;a:b;#2 a:b 500000\n"
            "forward;layers;0;mm;#0 mm 2000000\n"
            "forward;layers;1;Add;#1 Add 1000000\n");
}

TEST(Flame, CountsAPlanWithoutTimesInMillionths) {
  OpTable plan{.rows = {{.type = "conv", .device = "ane", .share = 0.25}}, .planning = Planning()};
  EXPECT_EQ(folded_text(flame_of({{&plan, "main"}}, "plan", OpLayout::ByDevice)),
            "main;ane;conv;#0 conv 250000\n");
  plan.rows[0].share.reset();
  EXPECT_THROW(flame_of({{&plan, "main"}}, "plan", OpLayout::ByDevice), Error);
}

}  // namespace
}  // namespace modelwhy
