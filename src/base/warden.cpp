// A warden is a shell that reads a pipe, which only this process holds open and never writes to.
// It has another name and its own process group, so whatever kills this process spares it. It
// keeps our standard output, so whoever reads that to its end finds the tidying done.

#include "base/warden.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <mutex>

namespace modelwhy::warden {
namespace {

class Warden {
 public:
  // `action` is a shell command, in which $1 is `argument`. The work goes on without a warden if
  // none can be started.
  Warden(const std::string& action, std::string argument) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return;
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    lifeline_ = ends[1];

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    std::string shell = "/bin/sh";
    std::string flag = "-c";
    std::string script = "exec 2>/dev/null; read -r line; " + action;
    const std::array<char*, 6> words = {shell.data(), flag.data(), script.data(), shell.data(),
                                        argument.data()};
    const std::array<char*, 1> environment{};
    if (posix_spawn(&pid_, words[0], &files, &attributes, words.data(), environment.data()) != 0)
      pid_ = -1;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[0]);
  }

  ~Warden() {
    if (pid_ > 0) {
      kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
    if (lifeline_ >= 0) close(lifeline_);
  }

  Warden(const Warden&) = delete;
  Warden& operator=(const Warden&) = delete;

 private:
  pid_t pid_ = -1;
  int lifeline_ = -1;
};

// Also held while a warden starts, or it could inherit another's pipe before that is marked.
std::mutex wardens_mutex;
std::map<std::string, Warden> by_path;
std::map<pid_t, Warden> by_group;

}  // namespace

void remove_if_killed(const std::string& path) {
  const std::scoped_lock lock(wardens_mutex);
  // Twice, since a runner may add a file in its last moment.
  by_path.try_emplace(path, R"(command -p rm -rf -- "$1" || command -p rm -rf -- "$1")", path);
}

void forget(const std::string& path) {
  const std::scoped_lock lock(wardens_mutex);
  by_path.erase(path);
}

void end_if_killed(pid_t process_group) {
  const std::scoped_lock lock(wardens_mutex);
  by_group.try_emplace(process_group, R"(kill -s KILL -- "-$1")", std::to_string(process_group));
}

void forget(pid_t process_group) {
  const std::scoped_lock lock(wardens_mutex);
  by_group.erase(process_group);
}

}  // namespace modelwhy::warden
