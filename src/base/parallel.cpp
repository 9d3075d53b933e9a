#include "base/parallel.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/interrupt.h"
#include "base/progress.h"

namespace modelwhy {
namespace {

size_t cores_of_this_process() {
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

class JobQueue {
 public:
  JobQueue(const Progress& progress, const std::vector<uint64_t>& bytes, uint64_t most_bytes,
           const std::function<void(size_t)>& work)
      : progress_(progress), bytes_(bytes), most_bytes_(most_bytes), work_(work) {}

  void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] {
        return is_over() || held_bytes_ == 0 || held_bytes_ + bytes_[next_] <= most_bytes_;
      });
      if (is_over()) return;
      const size_t job = next_++;
      held_bytes_ += bytes_[job];
      lock.unlock();
      const std::exception_ptr failure = attempt(job);
      lock.lock();
      held_bytes_ -= bytes_[job];
      if (!failure_) failure_ = failure;
      changed_.notify_all();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool is_over() const { return failure_ || next_ == bytes_.size(); }

  std::exception_ptr attempt(size_t job) const {
    try {
      stop_if_interrupted();
      progress_.step(fmt::format("{} of {}", job + 1, bytes_.size()));
      work_(job);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  const Progress& progress_;
  const std::vector<uint64_t>& bytes_;
  uint64_t most_bytes_;
  const std::function<void(size_t)>& work_;

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t next_ = 0;
  uint64_t held_bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void in_parallel(const std::string& task, const std::vector<uint64_t>& bytes, uint64_t most_bytes,
                 const std::function<void(size_t)>& work) {
  // The readers' limits on nesting suit a main thread. A std::thread gets 512 kB on a Mac.
  constexpr size_t kStackBytes = 8 << 20;
  const Progress progress(task);
  JobQueue queue(progress, bytes, most_bytes, work);
  const auto serve = [](void* jobs) -> void* {
    static_cast<JobQueue*>(jobs)->serve();
    return nullptr;
  };
  const size_t count = std::min(cores_of_this_process(), bytes.size());
  std::vector<pthread_t> helpers;
  helpers.reserve(count);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  for (pthread_t thread{};
       helpers.size() + 1 < count && pthread_create(&thread, &attributes, serve, &queue) == 0;)
    helpers.push_back(thread);
  pthread_attr_destroy(&attributes);
  queue.serve();
  for (const pthread_t thread : helpers) pthread_join(thread, nullptr);
  queue.rethrow();
}

}  // namespace modelwhy
