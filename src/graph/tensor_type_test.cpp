#include "graph/tensor_type.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace modelwhy {

TEST(LeftPadded, AddsAxesAndNeverDropsAny) {
  EXPECT_EQ(left_padded({2, 3}, 4, 1), (Ints{1, 1, 2, 3}));
  EXPECT_EQ(left_padded({2, 3}, 2, 1), (Ints{2, 3}));
  EXPECT_THROW(left_padded({2, 3}, 1, 1), std::length_error);
}

}  // namespace modelwhy
