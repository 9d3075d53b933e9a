#pragma once

#include <cstdint>
#include <deque>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

namespace runner {

// The runner's end of the conversation that main.cpp describes. Failures throw std::runtime_error.
class Channel {
 public:
  static constexpr int kReplies = 3;

  // Drops what was not taken of the last request. False once the parent has hung up.
  bool receive(nlohmann::json& request);
  // The next of the bytes that came with the request.
  void take_bytes(std::span<char> destination);
  // The next of its descriptors, which the caller then owns.
  int take_descriptor();

  static void send(nlohmann::json reply, const std::vector<std::span<const char>>& pieces);

 private:
  size_t read_some(std::span<char> destination);

  std::string ahead_;  // read, but not yet taken
  uint64_t bytes_left_ = 0;
  std::deque<int> descriptors_;
};

}  // namespace runner
