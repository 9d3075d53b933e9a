#include "run/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "base/error.h"
#include "base/interrupt.h"
#include "base/warden.h"

namespace modelwhy {
namespace {

constexpr int kChildChannel = 3;
constexpr int kCannotStart = 127;  // as in a shell
constexpr int kPollMs = 100;       // how soon an interrupt is noticed

[[noreturn]] void become(const std::vector<char*>& arguments, int channel, const char* log_path) {
  setpgid(0, 0);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  const int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  dup2(channel, kChildChannel);
  fcntl(kChildChannel, F_SETFD, 0);
  execvp(arguments[0], arguments.data());
  _exit(kCannotStart);
}

// The child leads a process group, so that what it has started ends with it: the Python behind a
// wrapper script, say. Returns its status.
int end_group(pid_t child) {
  kill(-child, SIGKILL);
  warden::forget(child);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::string& log_path)
    : program_(command.at(0)) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    fail("cannot start the runner: {}", std::strerror(errno));
  }
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  pid_ = fork();
  if (pid_ == 0) become(arguments, ends[1], log_path.c_str());
  close(ends[1]);
  channel_ = ends[0];
  if (pid_ < 0) {
    close(channel_);
    fail("cannot start the runner: {}", std::strerror(errno));
  }
  setpgid(pid_, pid_);  // here too, since either process may run first
  warden::end_if_killed(pid_);
}

Child::~Child() {
  close(channel_);
  if (pid_ > 0) end_group(pid_);
}

void Child::report_death() {
  int status = 0;
  if (pid_ > 0) {
    siginfo_t ignored{};
    waitid(P_PID, pid_, &ignored, WEXITED | WNOWAIT);  // for its own status, not our signal's
    status = end_group(std::exchange(pid_, -1));
  }
  stop_if_interrupted();
  if (WIFSIGNALED(status)) fail("the runtime crashed ({})", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == kCannotStart) fail("cannot start {}", program_);
  fail("the runner exited with status {}", WEXITSTATUS(status));
}

std::string Child::exchange(const std::string& line, double timeout_s) {
  const std::string message = line + '\n';
  for (size_t sent = 0; sent < message.size();) {
    const ssize_t count = send(channel_, &message[sent], message.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) report_death();
    sent += std::max<ssize_t>(count, 0);
  }
  const auto start = std::chrono::steady_clock::now();
  std::string reply;
  while (!reply.ends_with('\n')) {
    stop_if_interrupted();
    if (std::chrono::steady_clock::now() - start > std::chrono::duration<double>(timeout_s)) {
      throw Timeout(fmt::format("the runtime gave no answer within {} s (--timeout)", timeout_s));
    }
    pollfd readable{channel_, POLLIN, 0};
    if (poll(&readable, 1, kPollMs) <= 0) continue;
    std::array<char, 4096> buffer{};
    const ssize_t count = read(channel_, buffer.data(), buffer.size());
    if (count <= 0) report_death();
    reply.append(buffer.data(), count);
  }
  return reply;
}

}  // namespace modelwhy
