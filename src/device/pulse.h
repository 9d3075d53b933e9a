#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace modelwhy {

// Each end of a connection sends an empty line twice a second, so that the other can tell long work
// from a pulled cable.
class Pulse {
 public:
  explicit Pulse(std::function<void()> beat)
      : thread_([this, beat = std::move(beat)] {
          constexpr std::chrono::milliseconds kPeriod{500};
          std::unique_lock lock(mutex_);
          while (!stopping_.wait_for(lock, kPeriod, [&] { return is_over_; })) beat();
        }) {}

  ~Pulse() {
    {
      const std::scoped_lock lock(mutex_);
      is_over_ = true;
    }
    stopping_.notify_one();
    thread_.join();
  }

  Pulse(const Pulse&) = delete;
  Pulse& operator=(const Pulse&) = delete;

  // Hold it while a message goes out.
  [[nodiscard]] std::unique_lock<std::mutex> pause() { return std::unique_lock(mutex_); }

 private:
  std::mutex mutex_;
  std::condition_variable stopping_;
  bool is_over_ = false;
  std::thread thread_;
};

}  // namespace modelwhy
