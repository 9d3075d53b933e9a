#include "report/text/columns.h"

#include <gtest/gtest.h>

#include "report/text/page.h"

namespace modelwhy {
namespace {

TEST(Columns, NeverCutANumberOrACharacter) {
  EXPECT_EQ(shortened("f32[1,128,256]", 14), "f32[1,128,256]");
  EXPECT_EQ(shortened("f32[1,128,256]", 10), "f32[1,..");
  EXPECT_EQ(shortened("took 12.75 ms", 11), "took ..");
  EXPECT_EQ(shortened("畳み込み層", 7), "畳み..");
}

TEST(Columns, AlignWideCharacters) {
  Page page({});
  page.table({}, {{"畳み込み", "1"}, {"add", "22"}}, "lr");
  EXPECT_EQ(page.text(), "畳み込み   1\nadd       22\n");
}

TEST(Columns, DropFromTheRightAndWrapTheLastText) {
  Page page({.width = 44, .fits_tables = true});
  page.table({"#", "type", "time", "flops", "why"},
             {{"1", "add", "10.5 ms", "123456", "XNNPACK could take it, but was not given it"}},
             "rlrrl");
  EXPECT_EQ(page.text(),
            "#  type     time  why\n"
            "1  add   10.5 ms  XNNPACK could take it, but\n"
            "                  was not given it\n"
            "(No room for flops; a pipe gets every\ncolumn.)\n");
}

}  // namespace
}  // namespace modelwhy
