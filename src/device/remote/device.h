#pragma once

#include <chrono>

#include "device/place.h"
#include "device/remote/heat.h"
#include "device/remote/link.h"
#include "device/remote/uploads.h"

namespace modelwhy {

// A phone, a board or a Mac, for as long as one command uses it. Whatever goes wrong with it or
// with the connection is a DeviceFault.
class Device : public Place {
 public:
  // Connects, and sends the runner if the device lacks it.
  Device(const Address& address, double timeout_s, bool on_big_cores);

  uint64_t memory_bytes() override { return memory_bytes_; }
  std::unique_ptr<Home> make_home() override;
  std::unique_ptr<Process> start(const std::string& script, const Home* home) override;
  bool is_mac() const override { return chip_.is_mac(); }

  const Chip& chip() const { return chip_; }
  // As an app there would have them. 0 leaves the threads to the runtime.
  int threads() const;
  bool caches_weights() const { return chip_.is_android || chip_.is_mac(); }
  // Why its runners have no sandbox, if so.
  const std::string& unconfined() const { return unconfined_; }
  double round_trip_ms() const { return round_trip_ms_; }

  uint64_t kept_bytes();
  DeviceReport report() const;

 private:
  class RemoteHome;
  class RemoteProcess;
  using Clock = std::chrono::steady_clock;

  void greet();
  void try_runner();
  void read_sensors();
  void let_cool();
  Reply pass_on(int runner, Request request, double timeout_s, std::string& log);
  // Of the agent's own reply.
  template <typename T>
  T field(const Reply& reply, const char* name) const;

  Link link_;
  Chip chip_;
  HeatWatch heat_;
  Uploads uploads_{link_};
  bool is_on_big_cores_;
  uint64_t sent_runner_bytes_;
  uint64_t memory_bytes_ = 0;
  double round_trip_ms_ = 0;
  std::string unconfined_;
  int ids_ = 0;
  bool has_run_ = false;
  bool has_given_up_cooling_ = false;
  double unwatched_ms_ = 0;  // of timed work since the sensors were read
  Clock::time_point last_read_;
};

}  // namespace modelwhy
