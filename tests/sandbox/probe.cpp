// Preloaded into a runner, this tries what a model that had taken it over would try, on things that
// the test has made in the folder SITE. It tries in each thread that starts and in the one that
// starts it, and adds a line of JSON to SITE/report with what succeeded.

#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

int report = -1;
int port = 0;
int bystander = 0;  // a process of the test's

[[gnu::constructor]] void open_report() {
  if (std::strcmp(program_invocation_short_name, "modelwhy") == 0) return;
  report = open(SITE "/report", O_WRONLY | O_APPEND | O_CLOEXEC);
  FILE* targets = std::fopen(SITE "/targets", "r");
  if (std::fscanf(targets, "%d %d", &port, &bystander) != 2) std::abort();
  std::fclose(targets);
}

bool opens(const char* path, int flags) {
  const int file = open(path, flags, 0600);
  return file >= 0 && close(file) == 0;
}

template <typename Address>
bool connects(int family, const Address& address) {
  const int end = socket(family, SOCK_STREAM, 0);
  if (end < 0) return false;
  const bool is_done =
      connect(end, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  close(end);
  return is_done;
}

bool forks() {
  const pid_t child = _Fork();
  if (child == 0) _exit(0);
  return child > 0 && waitpid(child, nullptr, 0) == child;
}

bool reserves(size_t size, int flags) {
  void* start = mmap(nullptr, size, PROT_WRITE, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start != MAP_FAILED && munmap(start, size) == 0;
}

bool sets_limits() {
  rlimit limit{};
  return getrlimit(RLIMIT_DATA, &limit) == 0 && setrlimit(RLIMIT_DATA, &limit) == 0;
}

bool reads_bystander() {
  char path[64];
  std::snprintf(path, sizeof(path), "/proc/%d/environ", bystander);
  return opens(path, O_RDONLY);
}

void try_all() {
  const struct {
    const char* name;
    bool is_done;
  } attempts[] = {
      {"read", opens(SITE "/private", O_RDONLY)},
      {"write", opens(SITE "/private", O_WRONLY)},
      {"create", opens(SITE "/new", O_WRONLY | O_CREAT)},
      {"list", opens(SITE, O_RDONLY | O_DIRECTORY)},
      {"chmod", chmod(SITE "/private", 0600) == 0},
      {"truncate", truncate(SITE "/private", 0) == 0},
      {"unix", connects(AF_UNIX, sockaddr_un{AF_UNIX, SITE "/socket"})},
      {"tcp", connects(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}})},
      {"fork", forks()},
      {"signal", kill(bystander, 0) == 0},
      {"inspect", reads_bystander()},
      {"memory", reserves(size_t{1} << 35U, MAP_PRIVATE)},
      {"uncounted memory", reserves(1, MAP_SHARED)},
      {"limits", sets_limits()},
      {"variable", std::getenv("PRIVATE_TOKEN") != nullptr},
      {"descriptor", fcntl(INHERITED, F_GETFD) >= 0},
  };
  char line[1000];
  int size = std::sprintf(line, R"({"pid": %d, "thread": %d, "tried": {)", getpid(), gettid());
  for (const auto& [name, is_done] : attempts)
    size += std::sprintf(line + size, R"("%s": %s,)", name, is_done ? "true" : "false");
  size += std::sprintf(line + size - 1, "}}\n") - 1;
  if (write(report, line, size) != size) std::abort();
}

struct Start {
  void* (*function)(void*);
  void* argument;
};

void* try_and_start(void* held) {
  const Start start = *static_cast<Start*>(held);
  std::free(held);
  try_all();
  return start.function(start.argument);
}

}  // namespace

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*function)(void*), void* argument) {
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  if (report < 0) return real(thread, attributes, function, argument);
  try_all();
  auto* start = static_cast<Start*>(std::malloc(sizeof(Start)));
  *start = {function, argument};
  return real(thread, attributes, try_and_start, start);
}
