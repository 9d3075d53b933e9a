#include "channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace runner {
namespace {

constexpr size_t kMostDescriptors = 253;          // in one message, on Linux
constexpr size_t kMostAtOnce = size_t{1} << 30U;  // macOS refuses 2 GB

void write_all(std::span<const char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        write(Channel::kReplies, bytes.data(), std::min(bytes.size(), kMostAtOnce));
    if (count < 0 && errno != EINTR) throw std::runtime_error(std::strerror(errno));
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
}

}  // namespace

// Gives 0 at the end.
size_t Channel::read_some(std::span<char> destination) {
  iovec place{destination.data(), std::min(destination.size(), kMostAtOnce)};
  alignas(cmsghdr) std::array<char, sizeof(cmsghdr) + (kMostDescriptors + 1) * sizeof(int)> control;
  msghdr message{.msg_iov = &place,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = sizeof(control)};
  const ssize_t count = recvmsg(STDIN_FILENO, &message, 0);
  if (const cmsghdr* header = count > 0 ? CMSG_FIRSTHDR(&message) : nullptr) {
    const std::span sent(reinterpret_cast<const int*>(CMSG_DATA(header)),
                         (header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    descriptors_.insert(descriptors_.end(), sent.begin(), sent.end());
  }
  return count < 0 && errno == EINTR ? read_some(destination) : std::max<ssize_t>(count, 0);
}

bool Channel::receive(nlohmann::json& request) {
  std::array<char, 4096> chunk;
  while (bytes_left_ > 0) take_bytes({chunk.data(), std::min<size_t>(bytes_left_, chunk.size())});
  while (!descriptors_.empty()) close(take_descriptor());

  size_t end = 0;
  while ((end = ahead_.find('\n')) == std::string::npos) {
    const size_t count = read_some(chunk);
    if (count == 0) return false;
    ahead_.append(chunk.data(), count);
  }
  request = nlohmann::json::parse(ahead_.substr(0, end));
  ahead_.erase(0, end + 1);
  bytes_left_ = request.value("bytes", uint64_t{0});
  return true;
}

void Channel::take_bytes(std::span<char> destination) {
  if (destination.size() > bytes_left_) throw std::runtime_error("too few bytes were sent");
  bytes_left_ -= destination.size();
  size_t done = ahead_.copy(destination.data(), destination.size());
  ahead_.erase(0, done);
  while (done < destination.size()) {
    const size_t count = read_some(destination.subspan(done));
    if (count == 0) throw std::runtime_error("the request was cut off");
    done += count;
  }
}

int Channel::take_descriptor() {
  if (descriptors_.empty()) throw std::runtime_error("too few descriptors were sent");
  const int descriptor = descriptors_.front();
  descriptors_.pop_front();
  return descriptor;
}

void Channel::send(nlohmann::json reply, const std::vector<std::span<const char>>& pieces) {
  uint64_t size = 0;
  for (const auto piece : pieces) size += piece.size();
  if (size > 0) reply["bytes"] = size;
  write_all(reply.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  for (const auto piece : pieces) write_all(piece);
}

}  // namespace runner
