"""Small libraries for LD_PRELOAD, by which tests and benchmarks see into the runner as shipped."""

import functools
import subprocess
import tempfile
from pathlib import Path

NO_SANDBOX = """
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

extern "C" long syscall(long number, long a, long b, long c, long d, long e, long f) {
  static const auto real = reinterpret_cast<decltype(&syscall)>(dlsym(RTLD_NEXT, "syscall"));
  const bool is_landlock = number >= 444 && number <= 446;
  if (number != SYS_seccomp && !is_landlock) return real(number, a, b, c, d, e, f);
  errno = ENOSYS;
  return -1;
}
"""


@functools.cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


@functools.cache
def library_of(source: str) -> str:
    path = Path(scratch().name, f"{hash(source):x}.so")
    command = ["g++", "-shared", "-fPIC", "-O1", "-fno-threadsafe-statics", "-x", "c++", "-"]
    subprocess.run([*command, "-o", path, "-ldl"], input=source, text=True, check=True)
    return str(path)


def without_sandbox() -> dict[str, str]:
    """The variables under which a process finds neither Landlock nor seccomp."""
    return {"LD_PRELOAD": library_of(NO_SANDBOX)}
