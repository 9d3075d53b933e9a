#include "base/progress.h"

#include <utility>

namespace modelwhy {
namespace {

Progress::Listener current_listener;

}  // namespace

void Progress::listen(Listener listener) { current_listener = std::move(listener); }

Progress::Progress(std::string task) : task_(std::move(task)) { step(""); }

Progress::~Progress() {
  if (current_listener) current_listener("", "");
}

void Progress::step(const std::string& step) const {
  if (current_listener) current_listener(task_, step);
}

}  // namespace modelwhy
