// modelwhy-agent: stands in for modelwhy on a device. It starts runners there, and passes their
// messages over one connection, so that a password is asked for once. It keeps what a runner may
// not reach, and outlives one that crashes or hangs.
//
// usage: modelwhy-agent ROOT KIT [LAUNCHER...]
//
// Messages have the form of runner/main.cpp, on standard input and output. Empty lines are passed
// over. The agent ends with its input, or after `patience_s` without a byte, and takes its runners
// along. It first says "modelwhy:ready".
//
//   {"do":"hello", patience_s, most_bytes, variables}  ->  {memory}
//   {"do":"pin", cpus}                      ->  {}       for itself and all later runners
//   {"do":"read", patterns}                 ->  {read}   the first line of each file that matches
//   {"do":"want", name, size}               ->  {has}    if not, it begins that file
//   {"do":"write"} + bytes                  ->  {}
//   {"do":"keep"}                           ->  {}       ends that file
//   {"do":"kept"}                           ->  {kept_bytes}
//   {"do":"home", id}                       ->  {path}
//   {"do":"add", id, name, file}            ->  {path}   copies a kept file into a home
//   {"do":"run", id, script, home}          ->  {}
//   {"do":"ask", id, action, fields, files, timeout_s, patterns} + bytes
//                                           ->  {line, log, read} + bytes, or {failure, kind, log}
//   {"do":"drop", id}                       ->  {}       a runner or a home
//
// `line` is the runner's reply. `kind` is "timeout", "memory" or "other". The agent's own failure
// is {fault}.

#include <sched.h>

#include <csignal>
#include <cstring>
#include <map>

#include "agent/sensors.h"
#include "agent/store.h"
#include "agent/wire.h"
#include "base/interrupt.h"
#include "device/local_place.h"
#include "device/replies.h"

namespace modelwhy::agent {
namespace {

using nlohmann::json;

void pin_to([[maybe_unused]] const std::vector<int>& cpus) {
#ifdef __linux__
  cpu_set_t set{};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof(set), &set) != 0)
    fail("does not let a process choose its cores: {}", std::strerror(errno));
#endif
}

class Agent {
 public:
  explicit Agent(const std::vector<std::string>& arguments)
      : store_(arguments.at(0), arguments.at(1)),
        place_(arguments[1], {arguments.begin() + 2, arguments.end()}) {}

  void serve() {
    while (std::optional<Reply> message = wire_.receive()) {
      Bytes bytes;
      json reply;
      try {
        reply = answer(message->fields, message->bytes, bytes);
      } catch (const Interrupted&) {
        return;
      } catch (const std::exception& error) {
        reply = {{"fault", error.what()}};
      }
      wire_.send(std::move(reply), bytes);
    }
  }

 private:
  json answer(const json& request, const Bytes& sent, Bytes& bytes) {
    const std::string action = request.at("do");
    if (action == "ask") return ask(request, sent, bytes);
    if (action == "hello") return hello(request);
    if (action == "read") return {{"read", read_sensors(request.at("patterns"))}};
    if (action == "want") return {{"has", store_.want(request.at("name"), request.at("size"))}};
    if (action == "kept") return {{"kept_bytes", store_.bytes()}};
    if (action == "home")
      return {{"path", (homes_[request.at("id")] = place_.make_home())->path()}};
    if (action == "add") {
      const Bytes content = Bytes::map_file(store_.take(request.at("file")));
      return {{"path", homes_.at(request.at("id"))->add(request.at("name"), content)}};
    }
    if (action == "pin") {
      pin_to(request.at("cpus"));
    } else if (action == "write") {
      store_.write(sent);
    } else if (action == "keep") {
      store_.keep();
    } else if (action == "run") {
      const json& home = request.at("home");
      runners_[request.at("id")] =
          place_.start(request.at("script"), home.is_null() ? nullptr : homes_.at(home).get());
    } else if (action == "drop") {
      runners_.erase(request.at("id").get<int>());
      homes_.erase(request.at("id").get<int>());
    } else {
      fail("was sent the unknown request {}", action);
    }
    return json::object();
  }

  json hello(const json& request) {
    wire_.set_patience(request.at("patience_s"));

    for (const auto& [name, value] : request.at("variables").items())
      setenv(name.c_str(), value.get<std::string>().c_str(), 1);
    store_.set_bound(request.at("most_bytes"), place_.memory_bytes());
    return {{"memory", place_.memory_bytes()}};
  }

  json ask(const json& request, const Bytes& sent, Bytes& bytes) {
    Process& runner = *runners_.at(request.at("id"));
    Request passed{request.at("action"), request.at("fields"), {sent}};
    for (const json& name : request.at("files")) passed.files.push_back(store_.take(name));
    json reply;
    std::string trouble;
    const auto failed = [&](const Error& error, const char* kind) {
      trouble = error.what();
      reply = {{"failure", error.what()}, {"kind", kind}};
    };
    try {
      Reply its = runner.exchange(std::move(passed), request.at("timeout_s"));
      if (its.fields.contains("error")) trouble = its.line;
      // At once, while the clock is still up.
      reply = {{"read", read_sensors(request.at("patterns"))}, {"line", std::move(its.line)}};
      bytes = its.bytes;
    } catch (const Timeout& error) {
      failed(error, "timeout");
    } catch (const OverMemory& error) {
      failed(error, "memory");
    } catch (const Error& error) {
      failed(error, "other");
    }
    // Core ML compiles to files, and a want of room must not pass for a fault of the model.
    const std::string log = runner.log();
    if (!trouble.empty() && !homes_.empty() &&
        (store_.is_full() || (trouble + log).find(std::strerror(ENOSPC)) != std::string::npos))
      fail("has no room for the files that a run writes");
    reply["log"] = log;

    return reply;
  }

  Store store_;
  LocalPlace place_;
  std::map<int, std::unique_ptr<Home>> homes_;
  std::map<int, std::unique_ptr<Process>> runners_;
  Wire wire_;
};

}  // namespace
}  // namespace modelwhy::agent

int main(int argc, char** argv) try {
  if (argc < 3) modelwhy::fail("modelwhy-agent is started by modelwhy, not by hand");
  modelwhy::defer_interrupts();
  std::signal(SIGPIPE, [](int) {});  // unlike SIG_IGN, a runner does not inherit this
  modelwhy::agent::Agent({argv + 1, argv + argc}).serve();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
