#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/files.h"
#include "graph/graph.h"
#include "run/child.h"

namespace modelwhy {

struct RunOptions {
  int threads = 0;  // 0: all usable cores
  double timeout_s = 300;
  // The default is to read: a mapping would hide the use of a constant that the runtime has freed.
  bool map_file = false;
  bool cache_weights = false;
  bool in_python = false;  // on the user's own `executorch` package, not the bundled runtime
};

// One method of a model on disk.
struct Program {
  std::string path;
  std::vector<std::string> data_paths;
  std::string method;
};

// The arguments or results of one call: tensors with their data, or literals.
using Values = std::vector<Value>;

// The stock runtime, in a child process. runner/main.cpp describes the protocol. After a failure
// the runner may be gone; make another.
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

  Session load(const Program& program, bool traced = false);
  void unload(const Session& session);

  void set_inputs(const Session& session, const Values& inputs);
  // Returns the time of each call.
  std::vector<double> call(const Session& session, int count);
  Values outputs(const Session& session);
  Values run(const Session& session, const Values& inputs);

  // An ETDump of the load and calls of a traced session.
  Bytes trace(const Session& session);

  // The most memory that the child has held so far, the runtime's own included.
  double peak_bytes();

 private:
  nlohmann::json ask(const Session& session, const char* action, nlohmann::json request);
  std::string logged_cause() const;

  RunOptions options_;
  TempDir scratch_;
  std::string log_path_;
  Child child_;
  int sessions_ = 0;
};

}  // namespace modelwhy
