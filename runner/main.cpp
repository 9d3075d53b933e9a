// modelwhy-run THREADS: runs models on the stock ExecuTorch runtime for its parent, modelwhy.
//
// Requests and replies are lines of JSON on file descriptor 3; the runtime logs to standard error.
// `session` numbers a loaded method, so that two can be timed in turns on one thread pool.
//
//   {"do":"load", session, model, data:[...], method, trace,
//    map, weight_cache}                                       ->  {ms, threads, cores}
//   {"do":"inputs", session, values:[...], file}              ->  {}
//   {"do":"call", session, count}                             ->  {ms:[...]}
//   {"do":"outputs", session, file}                           ->  {values:[...]}
//   {"do":"trace", session, file}                             ->  {}      writes an ETDump
//   {"do":"unload", session}                                  ->  {}
//   {"do":"memory"}                                           ->  {peak_bytes}
//
// A value is a JSON literal, or a tensor {type, sizes, dim_order, bytes} whose bytes come next in
// `file`. A failure is {error}.

#include <executorch/runtime/platform/runtime.h>
#include <sys/resource.h>

#include <cstdio>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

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

// Linux's ru_maxrss carries over from the parent, so there the figure comes from /proc.
int64_t peak_bytes() {
#ifdef __APPLE__
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
#else
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
#endif
}

json answer(const json& request, std::map<int, runner::Session>& sessions) {
  const std::string action = request.at("do");
  const int number = request.at("session");
  if (action == "load") {
    const runner::Session& session = sessions.try_emplace(number, request).first->second;
    return {{"ms", session.load_ms()},
            {"threads", get_threadpool()->get_thread_count()},
            {"cores", executorch::extension::cpuinfo::get_num_allowed_cpus()}};
  }
  if (action == "memory") return {{"peak_bytes", peak_bytes()}};
  runner::Session& session = sessions.at(number);
  json reply = json::object();
  if (action == "inputs") {
    session.set_inputs(request.at("values"), request.at("file"));
  } else if (action == "call") {
    for (int i = 0; i < request.at("count"); ++i) reply["ms"].push_back(session.call());
  } else if (action == "outputs") {
    reply["values"] = session.save_outputs(request.at("file"));
  } else if (action == "trace") {
    session.save_trace(request.at("file"));
  } else if (action == "unload") {
    sessions.erase(number);
  } else {
    throw std::runtime_error("unknown request " + action);
  }
  return reply;
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr int kChannel = 3;
  FILE* requests = fdopen(kChannel, "r");
  if (argc != 2 || requests == nullptr) {
    std::fputs("modelwhy-run is started by modelwhy, not by hand\n", stderr);
    return 2;
  }
  executorch::runtime::runtime_init();
  set_threads(std::strtoul(argv[1], nullptr, 10));

  std::map<int, runner::Session> sessions;
  char* line = nullptr;
  size_t capacity = 0;
  while (getline(&line, &capacity, requests) > 0) {
    json reply;
    try {
      reply = answer(json::parse(line), sessions);
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    dprintf(kChannel, "%s\n", reply.dump(-1, ' ', false, json::error_handler_t::replace).c_str());
  }
  std::free(line);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
