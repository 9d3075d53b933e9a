#include "base/csv.h"

#include <gtest/gtest.h>

namespace modelwhy {

TEST(ReadCsv, TakesQuotesAsASpreadsheetWritesThem) {
  const std::vector<CsvRow> rows = {{"a", "b, \"c\"\nd", ""}, {}, {"5\" wide"}};
  EXPECT_EQ(read_csv("a ,\"b, \"\"c\"\"\nd\",\r\n\r\n5\" wide", ','), rows);
}

TEST(ReadCsv, KeepsQuotesBetweenBars) {
  EXPECT_EQ(read_csv("\"a | b\"", '|'), (std::vector<CsvRow>{{"\"a", "b\""}}));
}

TEST(DelimiterOf, GoesByTheHeaderAndNotByDecimalCommas) {
  EXPECT_EQ(delimiter_of("a;b\n1,5, 2,5, 3,5;2,5\n"), ';');
  EXPECT_EQ(delimiter_of("\"a, b\"\tc\td"), '\t');
  EXPECT_EQ(delimiter_of("| a | b |"), '|');
}

}  // namespace modelwhy
