#include "base/privacy.h"

#include <gtest/gtest.h>

namespace modelwhy {

TEST(PrivateFolders, HomesGoInEverySpelling) {
  const std::pair<const char*, const char*> cases[] = {
      {"/home/alice/a.pte: is cut off", "~user/a.pte: is cut off"},
      {"in /Users/alice", "in ~user"},
      {"/home/alice is not /home/bob/x", "~user is not ~user/x"},
      {R"(at C:\Users\Alice Smith\net.py:8)", R"(at ~user\net.py:8)"},
      {R"('c:\\users\\o'brien\\a.py')", R"('~user\\a.py')"},
      {"file:///C:/Users/alice/m", "~user/m"},
      {"URL=file:///Users/alice/m.mlmodelc/", "URL=~user/m.mlmodelc/"},
      {"/mnt/c/Users/alice/a and ../../home/bob/b", "~user/a and ~user/b"},
      {R"(\\wsl$\Ubuntu\home\alice\a)", R"(~user\a)"},
      {"error:/nfs/home/alice/a", "error:~user/a"},
      {"PATH=/bin:/home/alice/bin", "PATH=/bin:~user/bin"},
      {"/data/users/alice/a", "~user/a"}};
  for (const auto& [text, hidden] : cases) EXPECT_EQ(without_private_folders(text), hidden);
}

TEST(PrivateFolders, OtherTextStays) {
  for (const char* text : {"/users/embedding/Gather", "tower/home/conv", "a / b", "/", "17 GB/s",
                           "https://example.com/home/page", "/usr/lib/libc.so", "operator/(int)"})
    EXPECT_EQ(without_private_folders(text), text);
}

TEST(PrivateFolders, NamedPathsKeepTheirLastNameForAWhile) {
  {
    const HiddenFolders hidden({"/srv/a client/m.mlpackage/", "local/a.pte"});
    EXPECT_EQ(without_private_folders("'/srv/a client/m.mlpackage/Data', local/a.pte"),
              "'m.mlpackage/Data', local/a.pte");
    EXPECT_EQ(without_private_folders("/net/layer.0/Conv failed in /opt/acme/libops.so.1."),
              "/net/layer.0/Conv failed in libops.so.1.");
  }
  EXPECT_EQ(without_private_folders("/srv/a client/m.mlpackage"), "/srv/a client/m.mlpackage");
}

TEST(ShortPaths, KeepWhatFindsTheLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"f (/srv/app (copy)/net.py:8)", "f (net.py:8)"},
      {R"(f (D:\env\Lib\site-packages\torch\nn.py:8))", "f (torch/nn.py:8)"},
      {"run<(lambda at /b/x.cpp:1:2)>::operator/(int)",
       "run<(lambda at x.cpp:1:2)>::operator/(int)"},
      {R"(process 7:"/opt/env/bin/python /srv/job/train.py")", R"(process 7:"python train.py")"},
      {"in /home/alice", "in ~user"},
      {"net/http.(*conn).serve", "net/http.(*conn).serve"},
      {"f (pkg/net.py:8)", "f (pkg/net.py:8)"}};
  for (const auto& [text, cut] : cases) EXPECT_EQ(with_short_paths(text), cut);
}

}  // namespace modelwhy
