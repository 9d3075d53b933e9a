#pragma once

#include <memory>
#include <optional>

#include "device/place.h"
#include "device/pulse.h"

namespace modelwhy::agent {

// The agent's end of the connection. A thread listens all the time, and interrupts the process when
// modelwhy hangs up or falls silent.
class Wire {
 public:
  Wire();

  void set_patience(double seconds);
  // Nothing once modelwhy is gone.
  std::optional<Reply> receive();
  void send(nlohmann::json fields, const Bytes& bytes);

 private:
  class Inbox;

  std::shared_ptr<Inbox> inbox_;  // shared with that thread, which nothing waits for
  Pulse pulse_;
};

}  // namespace modelwhy::agent
