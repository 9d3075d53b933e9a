#include <mimalloc.h>

#include <csignal>
#include <new>

#include "base/interrupt.h"
#include "cli/parse.h"
#include "cli/terminal.h"
#include "tasks/fix.h"

// mimalloc is faster than malloc for the many small objects of a graph. Its own `new` aborts where
// it should throw.
void* operator new(size_t size) {
  void* memory = mi_malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new[](size_t size) { return operator new(size); }
void operator delete(void* memory) noexcept { mi_free(memory); }
void operator delete[](void* memory) noexcept { mi_free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { mi_free(memory); }
void operator delete[](void* memory, size_t /*size*/) noexcept { mi_free(memory); }

int main(int argc, char** argv) {
  using namespace modelwhy;
  try {
    defer_interrupts();
    const auto command = parse_command(argc, argv);
    if (!command) return kSuccess;
    show_progress();
    const std::string result = run_command(*command);
    stop_if_interrupted();
    confine_standard_output(command->files);
    print(result);
    return command->status();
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
