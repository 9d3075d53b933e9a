#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "device/descriptor.h"
#include "device/timeout.h"

namespace modelwhy {

// A child process that reads its standard input and answers on file descriptor 3. It inherits no
// other descriptor. It ends with this object, and with this process even if that is killed.
class Child {
 public:
  // A program without a slash is looked for on PATH. `environment` holds NAME=VALUE. The child is
  // ended if it is seen to hold more than `memory_bytes`.
  Child(const std::vector<std::string>& command, const std::vector<std::string>& environment,
        uint64_t memory_bytes);
  // A program of the user's, such as ssh. It has the user's environment, may ask on the terminal,
  // and answers on its standard output. Its clock starts anew whenever bytes pass.
  explicit Child(const std::vector<std::string>& command);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Empties the log and starts the clock. The three functions below fail if the child dies, and
  // throw Timeout once `timeout_s` seconds have passed.
  void begin_exchange(double timeout_s);
  void send(std::string_view bytes, const std::vector<Descriptor>& descriptors = {});
  std::string receive_line();
  Bytes receive(uint64_t size);

  // For another thread, between two messages. It neither waits nor fails.
  void send_empty_line() const;
  // Closes the child's input, and gives it some time to end by itself.
  void hang_up(double timeout_s);

  // The start and the end of what the child has printed in this exchange.
  const std::string& log();

 private:
  void spawn(const std::vector<std::string>& command, char** variables);
  int end();
  void note_progress();
  void wait_for(short events);
  void check_limits();
  void check_memory();
  size_t read_some(void* destination, size_t size);
  bool read_log();
  [[noreturn]] void report_death();

  std::string program_;
  bool is_users_ = false;
  uint64_t memory_bytes_;
  pid_t pid_ = -1;
  Descriptor channel_;
  Descriptor printed_;
  std::string log_;
  std::string ahead_;  // read, but not yet received
  double timeout_s_ = 0;
  std::chrono::steady_clock::time_point start_;
};

// The child held more memory than it may.
struct OverMemory : Error {
  using Error::Error;
};

}  // namespace modelwhy
