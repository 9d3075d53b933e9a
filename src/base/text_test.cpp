#include "base/text.h"

#include <gtest/gtest.h>

namespace modelwhy {
namespace {

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2Jb\nc"), "a\\x1b[2Jb\\x0ac");
  EXPECT_EQ(printable("\xC2\x9B"
                      "1m"),
            "\\x9b1m");
}

TEST(Printable, KeepsOtherScripts) { EXPECT_EQ(printable("模型 é"), "模型 é"); }

TEST(Format, NeverRoundsAShareToNoneOrAll) {
  EXPECT_EQ(format_share(0.004), "0.4%");
  EXPECT_EQ(format_share(0.996), "99.6%");
  EXPECT_EQ(format_share(0.5), "50%");
}

TEST(Format, CarriesIntoTheNextUnit) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'600), "1.0 MB");
  EXPECT_EQ(format_ms(12'000), "12.0 s");
}

}  // namespace
}  // namespace modelwhy
