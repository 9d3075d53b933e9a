#include "rewrite/layout.h"

#include <gtest/gtest.h>

namespace modelwhy::passes {
namespace {

TEST(Layout, TransposesCancelAcrossAReshape) {
  const auto tokens = Layout({1, 8, 4, 6}).transposed({0, 2, 3, 1}).reshaped({1, 24, 8});
  ASSERT_TRUE(tokens);
  EXPECT_FALSE(tokens->is_contiguous());
  EXPECT_TRUE(tokens->transposed({0, 2, 1}).is_contiguous());
  EXPECT_EQ(tokens->order_to_base(), (Ints{0, 2, 1}));
  EXPECT_EQ(tokens->as_transpose_of({1, 8, 4, 6}), (Ints{0, 2, 3, 1}));
}

TEST(Layout, MovingAnAxisOfOneMovesNoBytes) {
  EXPECT_TRUE(Layout({4, 1, 6}).transposed({1, 0, 2}).is_contiguous());
}

TEST(Layout, AnAxisCannotEndInsideARun) {
  EXPECT_FALSE(Layout({6, 4}).transposed({1, 0}).reshaped({6, 4}));
  EXPECT_TRUE(Layout({6, 4}).transposed({1, 0}).reshaped({2, 12}));
}

TEST(Layout, ChannelShuffleIsNoTransposeOfItsBase) {
  const auto shuffled = Layout({2, 3, 5}).transposed({1, 0, 2}).reshaped({6, 5});
  ASSERT_TRUE(shuffled);
  EXPECT_FALSE(shuffled->as_transpose_of({6, 5}));
}

}  // namespace
}  // namespace modelwhy::passes
