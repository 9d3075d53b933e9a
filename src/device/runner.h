#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "device/timeout.h"
#include "ir/graph.h"

namespace modelwhy {

class Device;
class Place;

struct RunOptions {
  std::shared_ptr<Device> device;  // null: this machine
  int threads = 0;                 // 0: all usable cores, or what an app on the device would use
  double timeout_s = 300;
  // The default is to read: a mapping would hide the use of a constant that the runtime has freed.
  bool map_file = false;
  bool cache_weights = false;
  bool in_python = false;      // on the user's own `executorch` package, not the bundled runtime
  bool needs_sandbox = false;  // without one, a load fails before the runner has seen the model

  Place& place() const;
  // The device's make and chip, or empty.
  std::string machine() const;
  // Whether the device has throttled so far, or was otherwise unfit for timing.
  bool has_doubtful_times() const;
  // The time, less what has gone into waiting for the device to cool.
  std::chrono::steady_clock::time_point working_time() const;
  // For work whose result goes into a file, which must not depend on the device.
  RunOptions here() const;
};

// One method of a model on disk.
struct MethodFile {
  std::string path;
  std::vector<std::string> data_paths;
  std::string method;
  std::vector<std::string> other_methods;  // loaded before it, as by an app that uses them all
};

inline MethodFile program_of(const Model& model, const Graph& method) {
  return {model.path, model.data_paths, method.name};
}

// The arguments or results of one call: tensors with their data, or literals.
using Values = std::vector<Value>;

// The stock runtime, in a confined child process. runner/main.cpp describes the protocol. After a
// failure the runner may be gone; make another.
class Runner {
 public:
  struct Session {
    int number = 0;
    int threads = 0;
    int cores = 0;
    double load_ms = 0;
    std::string runtime;  // if it is not the bundled one
  };

  explicit Runner(const RunOptions& options);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // Enters the sandbox, which the first load or request otherwise does. A runner in Python reads
  // the files of these programs in place, and must copy any others.
  void start(const std::vector<MethodFile>& programs = {});

  Session load(const MethodFile& program, bool traced = false);
  void unload(const Session& session);

  void set_inputs(const Session& session, const Values& inputs);
  // Returns the time of each call. A device that throttles is first given time to cool.
  std::vector<double> call(const Session& session, int count);
  // How long calls should go on without a break, for the processor to stay at full speed.
  double least_turn_ms() const;
  Values outputs(const Session& session);
  Values run(const Session& session, const Values& inputs);

  // An ETDump of the load and calls of a traced session.
  Bytes trace(const Session& session);

  // The most memory that the child has held so far, the runtime's own included.
  double peak_bytes();

 private:
  class Talk;

  std::vector<double> call(const Session& session, int count, bool is_timed);

  RunOptions options_;
  std::unique_ptr<Talk> talk_;
  bool is_started_ = false;
  int sessions_ = 0;
};

}  // namespace modelwhy
