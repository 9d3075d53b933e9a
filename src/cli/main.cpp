#include <mimalloc-new-delete.h>  // faster than malloc for the many small objects of a graph

#include <csignal>
#include <cstdlib>

#include "base/interrupt.h"
#include "cli/parse.h"
#include "cli/terminal.h"
#include "tasks/fix.h"

namespace {

constexpr int kCheckFailed = 1;
constexpr int kWrongCall = 2;

}  // namespace

int main(int argc, char** argv) {
  using namespace modelwhy;
  try {
    defer_interrupts();
    const auto command = parse_command(argc, argv);
    if (!command) return EXIT_SUCCESS;
    show_progress();
    Page page(standard_output());
    const std::string result = run_command(*command, page);
    stop_if_interrupted();
    print(result);
    return command->has_failed() ? kCheckFailed : EXIT_SUCCESS;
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
