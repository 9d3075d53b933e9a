#pragma once

#include <string>
#include <vector>

#include "device/place.h"
#include "device/replies.h"
#include "device/timeout.h"

namespace modelwhy {

// Requests to one runner, from the start of its sandbox on.
class Conversation {
 public:
  // The runner's own report that a request has failed. It can take further ones.
  struct Refusal : Error {
    using Error::Error;
  };

  // The arguments are those of Place::start.
  Conversation(Place& place, const std::string& script, const Home* home);

  // Has the runner enter its sandbox. Sets `unconfined` to why it has none, or empties it.
  Reply start(Request request, double timeout_s, std::string& unconfined);
  Reply ask(Request request, double timeout_s);

  // What the runner printed during the last request.
  std::vector<std::string> log();

 private:
  const Home* home_;
  uint64_t memory_bytes_;
  std::unique_ptr<Process> process_;
};

}  // namespace modelwhy
