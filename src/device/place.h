#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/bytes.h"

// Where runners run: on this machine, or on a device, whose agent has a place of its own there.
namespace modelwhy {

// runner/main.cpp describes these two.
struct Request {
  std::string action;
  nlohmann::json fields = nlohmann::json::object();
  std::vector<Bytes> bytes;
  std::vector<std::string> files;  // the runner gets each open for reading, and never its name
  bool is_timed = false;           // a device that throttles is first given time to cool
};

// Copy no part of `fields` as JSON: it may be nested deeply enough to use up the stack.
struct Reply {
  std::string line;
  nlohmann::json fields;
  Bytes bytes;

  // Fails unless the line is a JSON object.
  static Reply of(std::string line);
};

// The only folder in which a runner may write. It goes with this object.
class Home {
 public:
  virtual ~Home() = default;
  virtual const std::string& path() const = 0;
  // Returns the path of the new file. `name` may have folders in it.
  virtual std::string add(const std::string& name, const Bytes& content) = 0;
};

// A runner, which ends with this object.
class Process {
 public:
  virtual ~Process() = default;
  // Fails if the runner dies, and throws Timeout or OverMemory after ending it.
  virtual Reply exchange(Request request, double timeout_s) = 0;
  // The start and the end of what it printed during the last exchange.
  virtual std::string log() = 0;
};

class Place {
 public:
  virtual ~Place() = default;
  // What a runner may take.
  virtual uint64_t memory_bytes() = 0;
  virtual std::unique_ptr<Home> make_home() = 0;
  // `script` names a file of python/modelwhy/runners, or is empty for the bundled runner. `home`
  // may be null; otherwise it is of this place, and outlives the runner.
  virtual std::unique_ptr<Process> start(const std::string& script, const Home* home) = 0;
  // The bundled runner of a Mac has Core ML, which compiles a model to files.
  virtual bool is_mac() const = 0;
};

}  // namespace modelwhy
