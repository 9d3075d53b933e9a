#include "cli/command.h"

#include <new>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {

Flags flags_of(Command& command) {
  Flags all;
  for (const Flags& group : command.flags()) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::string run_command(Command& command) {
  try {
    for (const Flag& flag : command.taken_flags) {
      if (flag.finish) flag.finish();
    }
    return command.run();
  } catch (const std::logic_error&) {  // an index past the end, or a negative count of axes
    fail(
        "{}: damaged: an op lacks an argument or an axis that it needs. If its runtime runs it, "
        "this is a bug in modelwhy",
        join(command.files, ", "));
  } catch (const std::bad_alloc&) {
    fail("{}: needs more memory than there is", join(command.files, ", "));
  }
}

}  // namespace modelwhy
