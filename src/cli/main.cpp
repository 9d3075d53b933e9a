#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/parse.h"
#include "tasks/fix.h"

namespace modelwhy {
namespace {

constexpr int kCheckFailed = 1;
constexpr int kWrongCall = 2;

Terminal standard_output() {
  Terminal terminal;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return terminal;
  if (size.ws_col > 0) terminal.width = size.ws_col;
  const char* no_colour = std::getenv("NO_COLOR");
  terminal.colour = no_colour == nullptr || *no_colour == '\0';
  return terminal;
}

void run(Command& command) {
  Page page(standard_output());
  const std::string output = command.run(page);
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() ||
      std::fflush(stdout) != 0) {
    fail("standard output: {}", std::strerror(errno));
  }
}

}  // namespace

void warn(const std::string& message) { fmt::print(stderr, "modelwhy: {}\n", printable(message)); }

}  // namespace modelwhy

int main(int argc, char** argv) {
  using namespace modelwhy;
  try {
    defer_interrupts();
    if (const auto command = parse_command(argc, argv)) run(*command);
    return EXIT_SUCCESS;
  } catch (const Interrupted& interrupt) {
    std::signal(interrupt.signal, SIG_DFL);
    std::raise(interrupt.signal);
    return kWrongCall;
  } catch (const CheckFailed& failure) {
    warn(failure.what());
    return kCheckFailed;
  } catch (const std::exception& error) {
    warn(error.what());
    return kWrongCall;
  }
}
