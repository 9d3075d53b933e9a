#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/readers.h"
#include "base/text.h"
#include "cli/command.h"
#include "report/text/columns.h"

namespace modelwhy {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool takes_escapes() { return environment("TERM") != "dumb"; }

Terminal terminal_at(int descriptor) {
  Terminal terminal;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return terminal;
  terminal.colour = takes_escapes() && environment("NO_COLOR").empty();
  // A terminal of no size is the kind that a container or a CI job makes for its log.
  if (size.ws_col == 0) return terminal;
  terminal.width = size.ws_col;
  terminal.fits_tables = true;
  return terminal;
}

// False if it failed for another reason than a closed pipe.
bool write_to(std::FILE* stream, const std::string& text) {
  const auto handler = std::signal(SIGPIPE, SIG_IGN);
  const bool is_done = (std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
                        std::fflush(stream) == 0) ||
                       errno == EPIPE;
  std::signal(SIGPIPE, handler);
  return is_done;
}

class ProgressLine {
 public:
  void show(const std::string& task, const std::string& step) {
    constexpr std::chrono::milliseconds kShortestShowing(100);
    const auto now = std::chrono::steady_clock::now();
    if (task == task_ && (task.empty() || now - shown_at_ < kShortestShowing)) return;
    task_ = task;
    shown_at_ = now;
    // A line that reached the last column would wrap, and could not be erased.
    const std::string text = printable(step.empty() ? task : task + ": " + step);
    write_to(stderr, "\r\x1b[K" + shortened(text, terminal_at(STDERR_FILENO).width - 1));
  }

 private:
  std::string task_;
  std::chrono::steady_clock::time_point shown_at_;
};

ProgressLine progress_line;

}  // namespace

Terminal standard_output() { return terminal_at(STDOUT_FILENO); }

void confine_standard_output(const std::vector<std::string>& inputs) {
  struct stat facts {};
  if (fstat(STDOUT_FILENO, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size == 0)
    Readers(inputs).confine(STDOUT_FILENO);
}

void print(const std::string& text) {
  // Unbuffered, so that nothing is left to flush into a closed pipe at exit.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  if (!write_to(stdout, text)) fail("standard output: {}", std::strerror(errno));
}

void show_progress() {
  const bool is_shown = isatty(STDERR_FILENO) != 0 && takes_escapes();
  Progress::listen([is_shown](const std::string& task, const std::string& step) {
    if (!task.empty()) stop_if_interrupted();  // the end of a task is told by a destructor
    if (is_shown) progress_line.show(task, step);
  });
}

void warn(const std::string& message) {
  progress_line.show("", "");
  write_to(stderr, fmt::format("modelwhy: {}\n", printable(message)));
}

}  // namespace modelwhy
