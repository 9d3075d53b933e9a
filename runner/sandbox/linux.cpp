#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "linux_parts.h"
#include "sandbox.h"

namespace {

bool lower_limit(decltype(RLIMIT_DATA) resource, rlim_t most) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  return setrlimit(resource, &limit) == 0;
}

bool has_one_thread() {
  constexpr nlink_t kOwnLinks = 2;  // a folder has one more for each folder in it
  struct stat threads {};
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == kOwnLinks + 1;
}

}  // namespace

const char* modelwhy_confine(const char* const* readable, const char* home, uint64_t memory_bytes) {
  // The limit also counts the stacks and scratch that libraries reserve for each processor and
  // hardly touch. The parent watches what is really held.
  constexpr uint64_t kReservedEach = 64 << 20;
  const uint64_t reserved = kReservedEach * sysconf(_SC_NPROCESSORS_ONLN);
  const bool is_capped = lower_limit(RLIMIT_DATA, memory_bytes + reserved) &&
                         lower_limit(RLIMIT_FSIZE, memory_bytes) && lower_limit(RLIMIT_CORE, 0);
  const bool is_alone = has_one_thread();
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);  // without root, both parts need it
  const char* files = sandbox::restrict_files(readable, home);
  const char* calls = sandbox::restrict_system_calls();
  if (files != nullptr) return files;
  if (calls != nullptr) return calls;
  if (!is_capped) return "this system refuses a limit on memory";
  return is_alone ? nullptr : "the runner had started threads before its sandbox";
}
