#pragma once

#include <optional>

#include "device/child.h"
#include "device/place.h"
#include "device/pulse.h"
#include "device/remote/address.h"
#include "device/remote/fault.h"

namespace modelwhy {

// The one connection to a device: to its shell at first, and then to the agent that takes the
// shell's place. Every failure is a DeviceFault that names the address.
class Link {
 public:
  Link(Address address, double timeout_s);
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  // How long the device may take to answer at first, and how long it waits for us.
  double patience_s() const { return patience_s_; }

  void tell_shell(std::string_view bytes);
  // What follows "modelwhy:" in the next line that starts so. The lines before it, such as a
  // login's greeting, go to `others`.
  std::string hear_shell(std::vector<std::string>* others = nullptr);

  // From here on, each end knows within seconds that the other is gone.
  void begin_pulse();
  // agent/main.cpp describes the requests.
  Reply ask(Request request);
  // Ends a runner or a home, for a destructor. It does nothing if an exchange was cut short.
  void drop(int id) noexcept;

  [[noreturn]] void fault(const std::string& cause) const;

 private:
  template <typename Action>
  auto guarded(Action action);

  Address address_;
  double patience_s_;
  Child child_;
  bool has_answered_ = false;
  bool is_in_step_ = true;
  std::optional<Pulse> pulse_;
};

}  // namespace modelwhy
