#pragma once

#include <exception>

namespace modelwhy {

// Unwinds the stack after a signal, so that children end and temporary files go.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};

// From here on SIGINT, SIGTERM and SIGHUP take effect at the next stop_if_interrupted(), or
// else end the process after half a second.
void defer_interrupts();
void stop_if_interrupted();

// While one lives, the process is not ended for being slow to stop.
struct Uninterrupted {
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
};

}  // namespace modelwhy
