#include "base/interrupt.h"

#include <sys/time.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace modelwhy {
namespace {

std::atomic<int> received = 0;
std::atomic<int> holds = 0;

// Work that does not look up within this time is cut short, and the warden tidies up after it.
constexpr suseconds_t kGraceMicroseconds = 500'000;

void on_signal(int number) {
  received = number;
  struct sigaction timeout {};
  timeout.sa_handler = [](int /*alarm*/) {
    if (holds == 0) std::raise(received);
  };
  timeout.sa_flags = SA_RESTART;
  sigaction(SIGALRM, &timeout, nullptr);
  const itimerval timer{.it_interval = {.tv_usec = kGraceMicroseconds},
                        .it_value = {.tv_usec = kGraceMicroseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace

void defer_interrupts() {
  std::signal(SIGXFSZ, SIG_IGN);  // a write past `ulimit -f` then fails as on a full disk
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESETHAND | SA_RESTART;  // a second signal ends the process at once
    sigaction(signal, &action, nullptr);
  }
}

void stop_if_interrupted() {
  if (received != 0) throw Interrupted(received);
}

Uninterrupted::Uninterrupted() { ++holds; }

Uninterrupted::~Uninterrupted() { --holds; }

}  // namespace modelwhy
