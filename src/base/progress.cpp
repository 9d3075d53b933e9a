#include "base/progress.h"

#include <thread>
#include <utility>

#include "base/interrupt.h"

namespace modelwhy {
namespace {

Progress::Listener current_listener;
std::thread::id listening_thread;  // the tasks of other threads would fight for the one line

bool is_heard() { return current_listener && std::this_thread::get_id() == listening_thread; }

}  // namespace

void Progress::listen(Listener listener) {
  current_listener = std::move(listener);
  listening_thread = std::this_thread::get_id();
}

Progress::Progress(std::string task) : task_(std::move(task)) { step(""); }

Progress::~Progress() {
  if (is_heard()) current_listener("", "");
}

void Progress::step(const std::string& step) const {
  if (is_heard()) {
    current_listener(task_, step);
  } else {
    stop_if_interrupted();
  }
}

}  // namespace modelwhy
