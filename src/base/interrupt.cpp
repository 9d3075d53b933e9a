#include "base/interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace modelwhy {
namespace {

std::atomic<int> received = 0;

}  // namespace

void defer_interrupts() {
  std::signal(SIGXFSZ, SIG_IGN);  // a write past `ulimit -f` then fails as on a full disk
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = [](int number) { received = number; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;  // a second signal ends the process at once
    sigaction(signal, &action, nullptr);
  }
}

void stop_if_interrupted() {
  if (received != 0) throw Interrupted(received);
}

}  // namespace modelwhy
