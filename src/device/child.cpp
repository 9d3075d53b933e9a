#include "device/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#ifdef __APPLE__
#include <libproc.h>
#else
#include <sys/prctl.h>
#endif

#include "base/error.h"
#include "base/interrupt.h"
#include "base/warden.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it

namespace modelwhy {
namespace {

constexpr int kChildReplies = 3;
constexpr int kCannotStart = 127;  // as in a shell
constexpr int kPollMs = 100;       // how soon an interrupt is noticed
constexpr size_t kLogEndBytes = 16 << 10;
constexpr size_t kLongestLine = 32 << 20;  // Core ML's plan of 200,000 ops
constexpr size_t kPieceBytes = 1 << 20;
constexpr uint64_t kLargestReply = uint64_t{64} << 30U;  // from a device, whose memory is its own

void require_start(bool is_done) {
  if (!is_done) fail("cannot start the runner: {}", std::strerror(errno));
}

// Our end and the child's, with numbers above those that the child's will take.
std::array<Descriptor, 2> connected_ends() {
  std::array<int, 2> numbers{};
  require_start(socketpair(AF_UNIX, SOCK_STREAM, 0, numbers.data()) == 0);
  const std::array first = {Descriptor(numbers[0]), Descriptor(numbers[1])};
  std::array<Descriptor, 2> ends;
  for (const size_t i : {0, 1}) {
    ends[i] = Descriptor(fcntl(first[i].number(), F_DUPFD_CLOEXEC, kChildReplies + 1));
    require_start(ends[i].number() >= 0);
  }
  fcntl(ends[0].number(), F_SETFL, O_NONBLOCK);
  return ends;
}

// Whoever started modelwhy may have left it a terminal, a file or a socket.
int highest_descriptor() {
  std::error_code error;
  const std::filesystem::directory_iterator open("/dev/fd", error);
  int highest = error ? getdtablesize() : 0;
  for (const auto& entry : open) highest = std::max(highest, std::stoi(entry.path().filename()));
  return highest;
}

std::vector<char*> null_ended(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Only a program in the terminal's own process group can ask for a password.
[[noreturn]] void become(char** arguments, char** variables, int channel, int log, int highest,
                         bool is_users) {
  if (!is_users) setpgid(0, 0);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, is_users ? SIGTERM : SIGKILL);
#endif
  dup2(channel, STDIN_FILENO);
  dup2(is_users ? channel : log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  dup2(channel, kChildReplies);
  for (int other = kChildReplies + (is_users ? 0 : 1); other <= highest; ++other) close(other);
  environ = variables;
  execvp(arguments[0], arguments);
  _exit(kCannotStart);
}

bool has_ended(pid_t child) {
  siginfo_t change{};
  return waitid(P_PID, child, &change, WEXITED | WNOWAIT | WNOHANG) != 0 || change.si_pid != 0;
}

void wait_for_end(pid_t child, double timeout_s) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(timeout_s);
  while (!has_ended(child) && std::chrono::steady_clock::now() < deadline) poll(nullptr, 0, 1);
}

// Without the pages of files, which the system can take back.
uint64_t memory_held_by(pid_t process) {
#ifdef __APPLE__
  rusage_info_v0 usage{};
  proc_pid_rusage(process, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage));
  return usage.ri_phys_footprint;
#else
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t shared = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped >> resident >> shared;
  return (resident - shared) * getpagesize();
#endif
}

ssize_t send_some(int socket, std::string_view bytes, const std::vector<Descriptor>& descriptors) {
  iovec piece{const_cast<char*>(bytes.data()), std::min(bytes.size(), kPieceBytes)};
  msghdr message{.msg_iov = &piece, .msg_iovlen = 1};
  std::vector<char> control;
  if (!descriptors.empty()) {
    control.resize(CMSG_SPACE(descriptors.size() * sizeof(int)));
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(descriptors.size() * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::ranges::transform(descriptors, reinterpret_cast<int*>(CMSG_DATA(header)),
                           &Descriptor::number);
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL);
}

bool is_worth_retrying() { return errno == EINTR || errno == EAGAIN || errno == ENOBUFS; }

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& environment,
             uint64_t memory_bytes)
    : program_(command.at(0)), memory_bytes_(memory_bytes) {
  spawn(command, null_ended(environment).data());
  setpgid(pid_, pid_);  // here too, since either process may run first
  warden::end_if_killed(pid_);
}

Child::Child(const std::vector<std::string>& command)
    : program_(command.at(0)), is_users_(true), memory_bytes_(kLargestReply) {
  spawn(command, environ);
}

void Child::spawn(const std::vector<std::string>& command, char** variables) {
  std::vector<char*> arguments = null_ended(command);
  std::array<Descriptor, 2> channel = connected_ends();
  std::array<Descriptor, 2> log = connected_ends();
  const int highest = highest_descriptor();
  pid_ = fork();
  if (pid_ == 0)
    become(arguments.data(), variables, channel[1].number(), log[1].number(), highest, is_users_);
  require_start(pid_ > 0);
  channel_ = std::move(channel[0]);
  printed_ = std::move(log[0]);
}

Child::~Child() {
  if (pid_ > 0) end();
}

// A runner leads a process group, so that what it has started ends with it: the Python behind a
// wrapper script, say. A program of the user's may first restore the terminal. Returns the status.
int Child::end() {
  constexpr double kTidyingS = 0.2;
  const pid_t child = std::exchange(pid_, -1);
  if (is_users_ && kill(child, SIGTERM) == 0) wait_for_end(child, kTidyingS);
  kill(is_users_ ? child : -child, SIGKILL);
  warden::forget(child);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

void Child::hang_up(double timeout_s) {
  if (pid_ < 0) return;
  shutdown(channel_.number(), SHUT_WR);
  wait_for_end(pid_, timeout_s);
}

void Child::send_empty_line() const { send_some(channel_.number(), "\n", {}); }

void Child::note_progress() {
  if (is_users_) start_ = std::chrono::steady_clock::now();
}

void Child::report_death() {
  int status = 0;
  if (pid_ > 0) {
    // For its own status, not our signal's. It may also have hung up and lived on.
    for (; !has_ended(pid_); poll(nullptr, 0, 1)) {
      read_log();
      check_limits();
    }
    status = end();
  }
  stop_if_interrupted();
  if (WIFSIGNALED(status)) fail("the runtime crashed ({})", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == kCannotStart) fail("cannot start {}", program_);
  fail("the runner exited with status {}", WEXITSTATUS(status));
}

void Child::begin_exchange(double timeout_s) {
  if (pid_ < 0) fail("the runner has ended");
  log_.clear();
  timeout_s_ = timeout_s;
  start_ = std::chrono::steady_clock::now();
}

void Child::check_limits() {
  stop_if_interrupted();
  const auto elapsed = std::chrono::steady_clock::now() - start_;
  if (elapsed > std::chrono::duration<double>(timeout_s_)) {
    end();
    throw Timeout(fmt::format("the runtime gave no answer within {} s (--timeout)", timeout_s_));
  }
  if (elapsed >= std::chrono::milliseconds(kPollMs)) check_memory();
}

void Child::check_memory() {
  if (memory_held_by(pid_) <= memory_bytes_) return;
  end();
  throw OverMemory("the runtime took too much memory");
}

void Child::wait_for(short events) {
  for (;;) {
    check_limits();
    std::array<pollfd, 2> watched = {{{channel_.number(), events}, {printed_.number(), POLLIN}}};
    if (poll(watched.data(), watched.size(), kPollMs) <= 0) continue;
    if (watched[1].revents != 0) read_log();
    if (watched[0].revents != 0) return;
  }
}

// False if there was nothing to read.
bool Child::read_log() {
  std::array<char, kLogEndBytes> piece;
  const ssize_t count = read(printed_.number(), piece.data(), piece.size());
  if (count == 0) printed_ = Descriptor();
  if (count <= 0) return false;
  log_.append(piece.data(), count);
  if (log_.size() > 2 * kLogEndBytes) log_.erase(kLogEndBytes, log_.size() - 2 * kLogEndBytes);
  return true;
}

const std::string& Child::log() {
  constexpr int kMostReads = 64;  // more than a socket holds; the child may never stop
  for (int reads = 0; reads < kMostReads && read_log();) ++reads;
  return log_;
}

void Child::send(std::string_view bytes, const std::vector<Descriptor>& descriptors) {
  const std::vector<Descriptor> none;
  for (size_t sent = 0; sent < bytes.size();) {
    wait_for(POLLOUT);
    const ssize_t count =
        send_some(channel_.number(), bytes.substr(sent), sent == 0 ? descriptors : none);
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) report_death();
    if (count < 0 && !is_worth_retrying())
      fail("cannot talk to the runner: {}", std::strerror(errno));
    if (count > 0) note_progress();
    sent += std::max<ssize_t>(count, 0);
  }
}

size_t Child::read_some(void* destination, size_t size) {
  wait_for(POLLIN);
  const ssize_t count = read(channel_.number(), destination, std::min(size, kPieceBytes));
  if (count == 0 || (count < 0 && !is_worth_retrying())) report_death();
  note_progress();
  return std::max<ssize_t>(count, 0);
}

std::string Child::receive_line() {
  size_t end = ahead_.find('\n');
  while (end == std::string::npos) {
    if (ahead_.size() > kLongestLine) fail("the runner's reply has no end");
    std::array<char, 4096> piece;
    const size_t searched = ahead_.size();
    ahead_.append(piece.data(), read_some(piece.data(), piece.size()));
    end = ahead_.find('\n', searched);
  }
  check_memory();
  std::string line = ahead_.substr(0, end);
  ahead_.erase(0, end + 1);
  return line;
}

Bytes Child::receive(uint64_t size) {
  if (size > memory_bytes_) fail("the runner's reply is larger than its memory");
  std::vector<char> bytes;
  bytes.reserve(size);  // which takes memory only as the bytes arrive
  size_t done = std::min<size_t>(size, ahead_.size());
  bytes.assign(ahead_.data(), ahead_.data() + done);
  ahead_.erase(0, done);
  while (done < size) {
    bytes.resize(std::min<size_t>(size, done + kPieceBytes));
    done += read_some(&bytes[done], bytes.size() - done);
  }
  return Bytes::of(std::move(bytes));
}

}  // namespace modelwhy
