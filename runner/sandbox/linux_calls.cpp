// The system calls that a runner may make. Any other gets ENOSYS, to which a library answers by
// trying an older call. Which files the calls on paths reach is up to Landlock.

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "linux_parts.h"

namespace sandbox {
namespace {

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

constexpr uint32_t kHarmlessCalls[] = {
    // Memory
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_mlock, SYS_munlock, SYS_mbind,
    SYS_get_mempolicy, SYS_membarrier,
    // Threads and their own signals
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_getcpu, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall, SYS_exit,
    SYS_exit_group,
    // Clocks and facts
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_getrusage, SYS_times, SYS_getrandom, SYS_uname, SYS_sysinfo, SYS_getpid, SYS_gettid,
    SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    // Descriptors that it holds
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_recvmsg, SYS_lseek,
    SYS_close, SYS_dup, SYS_dup3, SYS_fstat, SYS_ftruncate, SYS_getdents64, SYS_ppoll, SYS_pselect6,
    // Paths
    SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_readlinkat, SYS_getcwd, SYS_mkdirat, SYS_unlinkat,
    SYS_renameat,
#ifdef __x86_64__
    SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename,
    SYS_dup2, SYS_poll, SYS_select, SYS_time,
    SYS_arch_prctl,  // XNNPACK asks leave to use AMX
#endif
};

// A program in classic BPF.
class Filter {
 public:
  Filter() {
    load(offsetof(seccomp_data, arch));
    skip_if(kArchitecture, 1, 0);
    give(SECCOMP_RET_KILL_PROCESS);
  }

  // These two refuse the call by some bits of an argument, and else leave it to the later rules.
  void refuse_if(uint32_t call, int argument, uint32_t mask, uint32_t bits) {
    test_bits(call, offset_of(argument), mask, bits, true);
    give(kRefuse);
  }
  void refuse_unless_null(uint32_t call, int argument) {
    for (const uint32_t half : {0U, 4U}) {
      test_bits(call, offset_of(argument) + half, kAllBits, 0, false);
      give(kRefuse);
    }
  }

  void allow(uint32_t call) {
    load(offsetof(seccomp_data, nr));
    skip_if(call, 0, 1);
    give(SECCOMP_RET_ALLOW);
  }

  // Refuses the call with any other value.
  void allow_with(uint32_t call, int argument, std::initializer_list<uint32_t> values,
                  uint32_t mask = kAllBits) {
    for (const uint32_t value : values) {
      test_bits(call, offset_of(argument), mask, value, true);
      give(SECCOMP_RET_ALLOW);
    }
    refuse_if(call, argument, 0, 0);
  }

  bool install() {
    give(SECCOMP_RET_ERRNO | ENOSYS);
    const sock_fprog program{size_, steps_};
    // Before Linux 5.16, a filter without SPEC_ALLOW slows the processor's stores.
    constexpr long kFlags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return syscall(SYS_seccomp, long{SECCOMP_SET_MODE_FILTER}, kFlags, &program) == 0;
  }

  static constexpr uint32_t kAllBits = ~0U;

 private:
  static constexpr uint32_t kRefuse = SECCOMP_RET_ERRNO | EPERM;

  // Of its low half.
  static uint32_t offset_of(int argument) {
    return offsetof(seccomp_data, args) + argument * sizeof(uint64_t);
  }

  // The next step is taken only for `call`, and only if the bits' being equal is `when_equal`.
  void test_bits(uint32_t call, uint32_t offset, uint32_t mask, uint32_t bits, bool when_equal) {
    load(offsetof(seccomp_data, nr));
    skip_if(call, 0, 4);
    load(offset);
    add({BPF_ALU | BPF_AND | BPF_K, 0, 0, mask});
    skip_if(bits, when_equal ? 0 : 1, when_equal ? 1 : 0);
  }

  void load(uint32_t offset) { add({BPF_LD | BPF_W | BPF_ABS, 0, 0, offset}); }
  void give(uint32_t verdict) { add({BPF_RET | BPF_K, 0, 0, verdict}); }
  void skip_if(uint32_t value, uint8_t when_equal, uint8_t otherwise) {
    add({BPF_JMP | BPF_JEQ | BPF_K, when_equal, otherwise, value});
  }
  void add(sock_filter step) { steps_[size_++] = step; }

  sock_filter steps_[BPF_MAXINSNS]{};
  uint16_t size_ = 0;
};

// RLIMIT_DATA counts neither shared memory nor stacks.
void allow_counted_memory(Filter& filter) {
  filter.refuse_if(SYS_mmap, 3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED | MAP_ANONYMOUS);
  filter.allow_with(SYS_mmap, 3, {0}, MAP_GROWSDOWN);
  constexpr uint32_t kPoisonPage = 100;  // this and the next take a page from the whole machine
  filter.refuse_if(SYS_madvise, 2, ~1U, kPoisonPage);
  filter.allow(SYS_madvise);
  filter.refuse_unless_null(SYS_prlimit64, 2);
  filter.allow_with(SYS_prlimit64, 0, {0});
}

// Before its version 3, Landlock does not see that opening a file to read can also empty it.
void allow_opening(Filter& filter, uint32_t call, int flags) {
  filter.refuse_if(call, flags, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC);
  filter.refuse_if(call, flags, O_ACCMODE, O_ACCMODE);
  filter.allow(call);
}

void allow_own_threads(Filter& filter) {
  constexpr uint32_t kNamespaces =
      CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
  filter.allow_with(SYS_clone, 0, {CLONE_THREAD}, CLONE_THREAD | kNamespaces);
  filter.allow_with(SYS_tgkill, 0, {static_cast<uint32_t>(getpid())});
  filter.allow_with(SYS_sched_setaffinity, 0, {0});
  constexpr uint32_t kSveLength = 51;
  constexpr uint32_t kSmeLength = 64;
  filter.allow_with(SYS_prctl, 0, {PR_SET_NAME, PR_GET_NAME, kSveLength, kSmeLength});
}

}  // namespace

const char* restrict_system_calls() {
  Filter filter;
  for (const uint32_t call : kHarmlessCalls) filter.allow(call);
  allow_counted_memory(filter);
  allow_own_threads(filter);
  allow_opening(filter, SYS_openat, 2);
#ifdef __x86_64__
  allow_opening(filter, SYS_open, 1);
#endif
  // Not F_SETOWN, by which a descriptor signals another process.
  filter.allow_with(SYS_fcntl, 1, {F_GETFD, F_SETFD, F_GETFL, F_DUPFD, F_DUPFD_CLOEXEC});
  filter.allow_with(SYS_ioctl, 1, {TCGETS, FIOCLEX, FIONCLEX});
  return filter.install() ? nullptr : "this system has no seccomp filters";
}

}  // namespace sandbox
