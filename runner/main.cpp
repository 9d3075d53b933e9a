// modelwhy-run: runs models on the stock ExecuTorch runtime for modelwhy, in a sandbox.
//
// Requests come on standard input and replies go to file descriptor 3; the runtime logs to standard
// error. Each is a line of JSON. If it has the field `bytes`, that many bytes follow the line. On a
// device, agent/main.cpp passes them on.
//
//   {"do":"start", threads, memory, home}          ->  {unconfined}  enters the sandbox
//   {"do":"load", session, files, method, other_methods,
//    trace, map, weight_cache}                     ->  {ms, threads, cores}
//   {"do":"inputs", session, values} + bytes       ->  {}
//   {"do":"call", session, count}                  ->  {ms:[...]}
//   {"do":"outputs", session}                      ->  {values} + bytes
//   {"do":"trace", session}                        ->  {} + an ETDump
//   {"do":"unload", session}                       ->  {}
//   {"do":"memory"}                                ->  {peak_bytes}
//
// `start` comes first. `memory` is the cap in bytes, `home` a folder to write in or null, and
// `unconfined` why there is no sandbox, or empty. A failure is {error}.
//
// `session` numbers a loaded method, so that two can be timed in turns on one thread pool. `files`
// holds the sizes of the .pte and its data files. Their descriptors come with the line, so no
// message names a model's file. A value is a JSON literal, or a tensor {type, sizes, dim_order,
// bytes}; the tensors' bytes follow in order.

#include <executorch/runtime/platform/runtime.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <cstdio>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "llm_ops.h"
#include "sandbox/sandbox.h"
#include "session.h"

// The wheel exports these but leaves out their header.
namespace executorch::extension {
namespace threadpool {
class ThreadPool {  // NOLINT(misc-use-internal-linkage)
 public:
  size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
}  // namespace threadpool
namespace cpuinfo {
uint32_t get_num_allowed_cpus();
}  // namespace cpuinfo
}  // namespace executorch::extension

namespace {

using executorch::extension::threadpool::get_threadpool;
using nlohmann::json;

// The pool's own default counts performance cores, even those that this process may not use.
void set_threads(uint32_t wanted) {
  const uint32_t allowed = executorch::extension::cpuinfo::get_num_allowed_cpus();
  if (wanted == 0 && allowed > 0 && allowed < get_threadpool()->get_thread_count())
    wanted = allowed;
  if (wanted > 0) get_threadpool()->_unsafe_reset_threadpool(wanted);
}

class Server {
 public:
  void serve() {
    for (json request; channel_.receive(request);) {
      runner::Pieces bytes;
      json reply;
      try {
        reply = answer(request, bytes);
      } catch (const std::bad_alloc&) {
        reply = {{"error", to_string(executorch::runtime::Error::MemoryAllocationFailed)}};
      } catch (const std::exception& error) {
        reply = {{"error", error.what()}};
      }
      runner::Channel::send(std::move(reply), bytes);
    }
  }

 private:
  json answer(const json& request, runner::Pieces& bytes) {
    const std::string action = request.at("do");
    if ((action == "start") == is_started_) throw std::runtime_error("start comes first, and once");
    if (action == "start") return start(request);
    if (action == "load") return load(request);
    if (action == "memory") return {{"peak_bytes", peak_bytes()}};
    const int number = request.at("session");
    runner::Session& session = sessions_.at(number);
    json reply = json::object();
    if (action == "inputs") {
      session.set_inputs(request.at("values"), channel_);
    } else if (action == "call") {
      for (int i = 0; i < request.at("count"); ++i) reply["ms"].push_back(session.call());
    } else if (action == "outputs") {
      reply["values"] = session.outputs(bytes);
    } else if (action == "trace") {
      bytes = {session.trace()};
    } else if (action == "unload") {
      sessions_.erase(number);
    } else {
      throw std::runtime_error("unknown request " + action);
    }
    return reply;
  }

  json start(const json& request) {
    const auto* home = request.at("home").get_ptr<const std::string*>();
    const char* const nothing = nullptr;
    const char* unconfined =
        modelwhy_confine(&nothing, home != nullptr ? home->c_str() : nullptr, request.at("memory"));
    is_started_ = true;
    executorch::runtime::runtime_init();
    runner::register_llm_ops();
    set_threads(request.at("threads"));  // only now, so that the pool starts in the sandbox
    return {{"unconfined", unconfined != nullptr ? unconfined : ""}};
  }

  json load(const json& request) {
    const bool is_mapped = request.at("map");
    runner::LoadedProgram::Files files;
    for (const size_t size : request.at("files"))
      files.push_back(
          std::make_unique<runner::HandedFile>(channel_.take_descriptor(), size, is_mapped));
    const runner::Session& session =
        sessions_.try_emplace(request.at("session"), request, std::move(files)).first->second;
    return {{"ms", session.load_ms()},
            {"threads", get_threadpool()->get_thread_count()},
            {"cores", executorch::extension::cpuinfo::get_num_allowed_cpus()}};
  }

  // Linux's ru_maxrss carries over from the parent, so there the figure comes from /proc.
  int64_t peak_bytes() {
    if (!status_.is_open()) {
      rusage usage{};
      getrusage(RUSAGE_SELF, &usage);
      return usage.ru_maxrss;  // in bytes on macOS
    }
    status_.clear();
    status_.seekg(0);
    int64_t kilobytes = 0;
    for (std::string word; status_ >> word;) {
      if (word == "VmHWM:") status_ >> kilobytes;
    }
    return kilobytes * 1024;
  }

  runner::Channel channel_;

  std::ifstream status_{"/proc/self/status"};
  bool is_started_ = false;
  std::map<int, runner::Session> sessions_;
};

}  // namespace

int main() try {
  if (fcntl(runner::Channel::kReplies, F_GETFD) < 0) {
    std::fputs("modelwhy-run is started by modelwhy, not by hand\n", stderr);
    return 2;
  }
  Server().serve();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
