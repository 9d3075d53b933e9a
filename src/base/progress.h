#pragma once

#include <functional>
#include <string>

namespace modelwhy {

// Says what long work is under way, for as long as it lives. Only the listener shows anything.
class Progress {
 public:
  // Told the task and its step at each change, and an empty task at the end.
  using Listener = std::function<void(const std::string& task, const std::string& step)>;
  static void listen(Listener listener);

  explicit Progress(std::string task);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void step(const std::string& step) const;

 private:
  std::string task_;
};

}  // namespace modelwhy
