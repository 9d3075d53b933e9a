#include "agent/wire.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <deque>

#include "base/interrupt.h"
#include "device/replies.h"

namespace modelwhy::agent {
namespace {

// A failure shows when the input ends.
void write_all(std::string_view bytes) {
  constexpr size_t kMostAtOnce = 1 << 20;
  while (!bytes.empty()) {
    const ssize_t count = write(STDOUT_FILENO, bytes.data(), std::min(bytes.size(), kMostAtOnce));
    if (count < 0 && errno != EINTR) return;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace

class Wire::Inbox {
 public:
  void listen() {
    try {
      for (;;) {
        const std::string line = next_line();
        if (line.empty()) continue;
        Reply message = Reply::of(line);
        message.bytes = next_bytes(message.fields.value("bytes", size_t{0}));
        const std::scoped_lock lock(mutex_);
        messages_.push_back(std::move(message));
        changed_.notify_one();
      }
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      is_over_ = true;
      if (!is_awaited_) kill(getpid(), SIGTERM);
      changed_.notify_one();
    }
  }

  std::optional<Reply> take() {
    constexpr std::chrono::milliseconds kBetweenInterrupts{100};
    std::unique_lock lock(mutex_);
    is_awaited_ = true;
    while (!changed_.wait_for(lock, kBetweenInterrupts,
                              [&] { return is_over_ || !messages_.empty(); }))
      stop_if_interrupted();
    if (is_over_) return std::nullopt;
    is_awaited_ = false;
    Reply message = std::move(messages_.front());
    messages_.pop_front();
    return message;
  }

  std::atomic<int> patience_ms = 60'000;

 private:
  size_t read_some(char* destination, size_t size) const {
    for (;;) {
      pollfd input{STDIN_FILENO, POLLIN};
      const int ready = poll(&input, 1, patience_ms);
      const ssize_t count = ready > 0 ? read(STDIN_FILENO, destination, size) : ready;
      if (count > 0) return count;
      if (count == 0 || errno != EINTR) fail("modelwhy is gone");
    }
  }

  std::string next_line() {
    size_t end = 0;
    while ((end = ahead_.find('\n')) == std::string::npos) {
      std::array<char, 4096> piece;
      ahead_.append(piece.data(), read_some(piece.data(), piece.size()));
    }
    std::string line = ahead_.substr(0, end);
    ahead_.erase(0, end + 1);
    return line;
  }

  Bytes next_bytes(size_t size) {
    std::vector<char> bytes(size);
    size_t done = ahead_.copy(bytes.data(), size);
    ahead_.erase(0, done);
    while (done < size) done += read_some(&bytes[done], size - done);
    return Bytes::of(std::move(bytes));
  }

  std::string ahead_;  // read, but not yet taken
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Reply> messages_;
  bool is_over_ = false;
  bool is_awaited_ = false;
};

Wire::Wire() : inbox_(std::make_shared<Inbox>()), pulse_([] { write_all("\n"); }) {
  std::thread([inbox = inbox_] { inbox->listen(); }).detach();
  write_all("modelwhy:ready\n");
}

void Wire::set_patience(double seconds) {
  inbox_->patience_ms = static_cast<int>(std::min<double>(1000 * seconds, INT32_MAX));
}

std::optional<Reply> Wire::receive() { return inbox_->take(); }

void Wire::send(nlohmann::json fields, const Bytes& bytes) {
  if (!bytes.empty()) fields["bytes"] = bytes.size();
  const auto paused = pulse_.pause();
  write_all(line_of(fields));
  write_all(bytes.text());
}

}  // namespace modelwhy::agent
