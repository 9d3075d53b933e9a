#include "device/allowance.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {
namespace {

constexpr const char* kMemoryVariable = "MODELWHY_MEMORY_MB";

// They choose the program and its libraries, or change their speed.
constexpr const char* kRunnerVariables[] = {
    "PATH",           "LD_LIBRARY_PATH", "LD_PRELOAD",      "DYLD_LIBRARY_PATH",
    "GLIBC_TUNABLES", "MALLOC_PERTURB_", "OMP_NUM_THREADS", "MKL_NUM_THREADS"};
// They choose a Python and its packages.
constexpr const char* kPythonVariables[] = {"HOME",
                                            "LANG",
                                            "LC_ALL",
                                            "LC_CTYPE",
                                            "PYTHONHOME",
                                            "PYTHONPATH",
                                            "PYTHONNOUSERSITE",
                                            "PYTHONPYCACHEPREFIX",
                                            "PYTHONUSERBASE",
                                            "VIRTUAL_ENV",
                                            "CONDA_PREFIX",
                                            "PYENV_ROOT",
                                            "PYENV_VERSION",
                                            "ASDF_DATA_DIR",
                                            "ASDF_PYTHON_VERSION",
                                            "DEVELOPER_DIR"};

uint64_t memory_of_this_machine() {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  // A container sees its own control group at the top, in version 2 or 1.
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (uint64_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

std::optional<uint64_t> bytes_in(const char* variable) {
  const char* setting = std::getenv(variable);
  if (setting == nullptr || *setting == '\0') return std::nullopt;
  const std::string_view text = setting;
  uint32_t megabytes = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), megabytes).ptr;
  if (megabytes == 0 || *end != '\0')
    fail("{} is '{}', and must be a whole number of megabytes", variable, text);
  return uint64_t{megabytes} * 1'000'000;
}

}  // namespace

uint64_t memory_for_runner() {
  return bytes_in(kMemoryVariable).value_or(memory_of_this_machine() / 4 * 3);
}

uint64_t room_on_device() { return bytes_in("MODELWHY_DEVICE_MB").value_or(2'000'000'000); }

std::string describe_memory_cap(uint64_t bytes) {
  return fmt::format("a run may take {}; {} changes that", format_bytes(static_cast<double>(bytes)),
                     kMemoryVariable);
}

std::vector<std::string> variables_for_runner(bool may_be_python) {
  std::vector<std::string> variables;
  const auto pass_on = [&](const char* name) {
    if (const char* value = std::getenv(name))
      variables.push_back(fmt::format("{}={}", name, value));
  };
  std::ranges::for_each(kRunnerVariables, pass_on);
  if (may_be_python) std::ranges::for_each(kPythonVariables, pass_on);
  return variables;
}

}  // namespace modelwhy
