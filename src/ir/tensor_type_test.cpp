#include "ir/tensor_type.h"

#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>

namespace modelwhy {

TEST(LeftPadded, AddsAxesAndNeverDropsAny) {
  EXPECT_EQ(left_padded({2, 3}, 4, 1), (Ints{1, 1, 2, 3}));
  EXPECT_EQ(left_padded({2, 3}, 2, 1), (Ints{2, 3}));
  EXPECT_THROW(left_padded({2, 3}, 1, 1), std::length_error);
}

// The numbers are those of torch.finfo.
TEST(Float8, HasTheEndsOfItsRange) {
  struct Ends {
    DType dtype;
    uint8_t largest_code;
    double largest;
    double least;
  };
  for (const Ends& ends :
       {Ends{DType::F8E5M2, 0x7B, 57344, 0x1p-16}, Ends{DType::F8E4M3FN, 0x7E, 448, 0x1p-9},
        Ends{DType::F8E5M2FNUZ, 0x7F, 57344, 0x1p-17},
        Ends{DType::F8E4M3FNUZ, 0x7F, 240, 0x1p-10}}) {
    const Bytes data = encode_elements(ends.dtype, {1e9, -ends.least, 1.01, NAN});
    EXPECT_EQ(data.data()[0], ends.largest_code);
    EXPECT_EQ(data.data()[1], 0x81);
    EXPECT_EQ(element_at(ends.dtype, data, 0), ends.largest);
    EXPECT_EQ(element_at(ends.dtype, data, 1), -ends.least);
    EXPECT_EQ(element_at(ends.dtype, data, 2), 1);
    EXPECT_TRUE(std::isnan(element_at(ends.dtype, data, 3)));
  }
}

}  // namespace modelwhy
