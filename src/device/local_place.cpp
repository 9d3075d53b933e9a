#include "device/local_place.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "device/allowance.h"
#include "device/replies.h"
#include "device/runner_home.h"

namespace modelwhy {
namespace {

std::vector<Descriptor> open_files_of(Request& request) {
  std::vector<Descriptor> descriptors;
  for (const std::string& path : request.files) {
    const int file =
        descriptors.emplace_back(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).number();
    struct stat status {};
    if (file < 0 || fstat(file, &status) != 0) fail("{}: {}", path, std::strerror(errno));
    if (!S_ISREG(status.st_mode)) fail("{}: is not a regular file", path);
    request.fields["files"].push_back(status.st_size);
  }
  return descriptors;
}

class LocalProcess : public Process {
 public:
  LocalProcess(const std::vector<std::string>& command, const std::vector<std::string>& environment)
      : child_(command, environment, memory_for_runner()) {}

  Reply exchange(Request request, double timeout_s) override {
    const std::vector<Descriptor> descriptors = open_files_of(request);
    child_.begin_exchange(timeout_s);
    send_request(child_, std::move(request), descriptors);
    return receive_reply(child_, child_.receive_line());
  }

  std::string log() override { return child_.log(); }

 private:
  Child child_;
};

}  // namespace

uint64_t LocalPlace::memory_bytes() { return memory_for_runner(); }

std::unique_ptr<Home> LocalPlace::make_home() { return std::make_unique<RunnerHome>(); }

std::unique_ptr<Process> LocalPlace::start(const std::string& script, const Home* home) {
  std::vector<std::string> command = script.empty() ? launcher_ : std::vector{python_for_runners()};
  command.push_back(runner_file(folder_, script));
  std::vector<std::string> environment = variables_for_runner(home != nullptr);
  if (home != nullptr) {
    std::ranges::move(dynamic_cast<const RunnerHome&>(*home).variables(),
                      std::back_inserter(environment));
  }
  return std::make_unique<LocalProcess>(command, environment);
}

bool LocalPlace::is_mac() const {
#ifdef __APPLE__
  return true;
#else
  return false;
#endif
}

std::string runner_file(const std::string& folder, const std::string& script) {
  std::string path = folder + (script.empty() ? "/modelwhy-run" : "/runners/" + script + ".py");
  if (!std::filesystem::exists(path)) fail("{} is missing; install modelwhy again", path);
  return path;
}

std::string python_for_runners() {
  const char* python = std::getenv("MODELWHY_PYTHON");
  return python != nullptr && *python != '\0' ? python : "python3";
}

void send_request(Child& child, Request request, const std::vector<Descriptor>& descriptors) {
  uint64_t size = 0;
  for (const Bytes& piece : request.bytes) size += piece.size();
  request.fields["do"] = request.action;
  if (size > 0) request.fields["bytes"] = size;
  child.send(line_of(request.fields), descriptors);
  for (const Bytes& piece : request.bytes) child.send(piece.text());
}

Reply receive_reply(Child& child, std::string line) {
  Reply reply = Reply::of(std::move(line));
  if (reply.fields.contains("bytes"))
    reply.bytes = child.receive(whole_number_in(reply.fields["bytes"], 0, INT64_MAX));
  return reply;
}

}  // namespace modelwhy
