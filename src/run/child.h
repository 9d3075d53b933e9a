#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "run/timeout.h"

namespace modelwhy {

// A child process that answers each line sent to its file descriptor 3 with a line. It ends with
// this object and, on Linux, with this process even if that is killed.
class Child {
 public:
  // A program without a slash is looked for on PATH. What the child prints goes to the file
  // `log_path`.
  Child(const std::vector<std::string>& command, const std::string& log_path);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Fails if the child dies. Throws Timeout if it is silent for `timeout_s` seconds.
  std::string exchange(const std::string& line, double timeout_s);

 private:
  [[noreturn]] void report_death();

  std::string program_;
  pid_t pid_ = -1;
  int channel_ = -1;
};

}  // namespace modelwhy
