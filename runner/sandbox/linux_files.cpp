// Landlock's interface is spelled out here, since the headers of older systems lack it.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>

#include "linux_parts.h"

namespace sandbox {
namespace {

enum LandlockCall { kCreateRuleset = 444, kAddRule, kRestrictSelf };
constexpr long kAskVersion = 1;
constexpr long kPathBeneath = 1;

constexpr uint64_t kWriteFile = 1U << 1U;
constexpr uint64_t kReadFile = 1U << 2U;
constexpr uint64_t kReadFolder = 1U << 3U;
constexpr uint64_t kRemoveFolder = 1U << 4U;
constexpr uint64_t kRemoveFile = 1U << 5U;
constexpr uint64_t kMakeFolder = 1U << 7U;
constexpr uint64_t kMakeFile = 1U << 8U;
constexpr uint64_t kMoveBetweenFolders = 1U << 13U;
constexpr uint64_t kTruncate = 1U << 14U;

constexpr uint64_t kRead = kReadFile | kReadFolder;
constexpr uint64_t kOfFiles = kReadFile | kWriteFile | kTruncate;
constexpr uint64_t kReadAndWrite =
    kRead | kOfFiles | kRemoveFolder | kRemoveFile | kMakeFolder | kMakeFile | kMoveBetweenFolders;

// The runtime chooses its kernels and its number of threads by these.
constexpr const char* kProcessorFacts[] = {"/proc/cpuinfo", "/sys/devices/system/cpu",
                                           "/sys/devices/system/node", "/sys/devices/soc0"};

// Version 1 has 13 rights. Versions 2, 3 and 5 each add one.
uint64_t rights_of_version(long version) {
  const int count = version >= 5 ? 16 : version >= 3 ? 15 : version >= 2 ? 14 : 13;
  return (uint64_t{1} << count) - 1;
}

// A path that is missing is left out.
void allow_path(long ruleset, const char* path, uint64_t rights) {
  struct [[gnu::packed]] {
    uint64_t rights;
    int32_t descriptor;
  } rule{rights, open(path, O_PATH | O_CLOEXEC)};
  if (rule.descriptor < 0) return;
  if (struct stat status{}; fstat(rule.descriptor, &status) != 0 || !S_ISDIR(status.st_mode))
    rule.rights &= kOfFiles;
  syscall(kAddRule, ruleset, kPathBeneath, &rule, 0L);
  close(rule.descriptor);
}

}  // namespace

const char* restrict_files(const char* const* readable, const char* home) {
  const long version = syscall(kCreateRuleset, nullptr, 0L, kAskVersion);
  if (version < 1) return "this system has no Landlock, which Linux 5.13 brought";
  const uint64_t known = rights_of_version(version);
  const long ruleset = syscall(kCreateRuleset, &known, sizeof(known), 0L);
  for (const char* path : kProcessorFacts) allow_path(ruleset, path, kRead);
  for (; *readable != nullptr; ++readable) allow_path(ruleset, *readable, kRead);
  allow_path(ruleset, "/dev/null", kOfFiles & known);
  if (home != nullptr) allow_path(ruleset, home, kReadAndWrite & known);
  const bool is_done = syscall(kRestrictSelf, ruleset, 0L) == 0;
  close(static_cast<int>(ruleset));
  return is_done ? nullptr : "this system refused the runner's Landlock rules";
}

}  // namespace sandbox
