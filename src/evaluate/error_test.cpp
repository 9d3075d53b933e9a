#include "evaluate/error.h"

#include <gtest/gtest.h>

#include <cmath>

namespace modelwhy {
namespace {

Value row_of(const std::vector<double>& elements, DType dtype = DType::F64) {
  return {
      .dtype = dtype, .shape = {std::ssize(elements)}, .data = encode_elements(dtype, elements)};
}

TEST(ErrorMeasure, IsAShareOfTheUsualSize) {
  EXPECT_EQ(error_between(row_of({8, 0.5}), row_of({8, 1.5})), 0.125);
  EXPECT_EQ(error_between(row_of({0x1p-20, 0}), row_of({0x1p-20, 0x1p-21})), 0.5);
}

TEST(ErrorMeasure, SeesBesideFillers) {
  for (const double filler : {-1e4, -1e9, -3e38}) {
    for (const size_t count : {1, 1000}) {
      std::vector<double> expected(count, filler);
      expected.insert(expected.end(), {4, -2, 3});
      std::vector<double> actual = expected;
      actual.back() += 1;
      EXPECT_EQ(error_between(row_of(expected), row_of(actual)), 0.25) << filler << " " << count;
    }
  }
}

TEST(ErrorMeasure, JudgesAFillerByItsOwnSize) {
  EXPECT_EQ(error_between(row_of({-0x1p30, 1}), row_of({-0x1p30 + 64, 1})), 0x1p-24);
}

TEST(ErrorMeasure, WantsTheSameIntegersInfinitiesAndNans) {
  EXPECT_EQ(error_between(row_of({NAN, INFINITY, 1}), row_of({NAN, INFINITY, 2})), 1);
  EXPECT_EQ(error_between(row_of({NAN}), row_of({0})), INFINITY);
  EXPECT_EQ(error_between(row_of({1}), row_of({NAN})), INFINITY);
  EXPECT_EQ(error_between(row_of({-INFINITY}), row_of({INFINITY})), INFINITY);
  EXPECT_EQ(error_between(row_of({900}, DType::I32), row_of({901}, DType::I32)), INFINITY);
  EXPECT_EQ(error_between(row_of({1}), row_of({1, 1})), INFINITY);
}

TEST(ErrorMeasure, LetsRoundedBytesMoveByAStep) {
  const ErrorMeasure image(row_of({200, 7}, DType::U8), {.bytes_round = true});
  EXPECT_EQ(image.largest(row_of({199, 8}, DType::U8)), 0);
  EXPECT_EQ(image.largest(row_of({200, 9}, DType::U8)), 0.01);
  const ErrorMeasure mask(row_of({1, 0}, DType::U8), {.bytes_round = true});
  EXPECT_EQ(mask.largest(row_of({0, 1}, DType::U8)), INFINITY);
}

}  // namespace
}  // namespace modelwhy
