#pragma once

#include <map>
#include <string>

#include "device/remote/link.h"

namespace modelwhy {

// Has the device keep files under the hashes of their contents, and sends only those that it lacks.
class Uploads {
 public:
  explicit Uploads(Link& link) : link_(link) {}

  // Each gives the name on the device. The first fails, naming the path, if it cannot be read.
  std::string of_file(const std::string& path);
  std::string of_bytes(const Bytes& content);

  uint64_t sent_bytes() const { return sent_bytes_; }

 private:
  // True if the device lacked it, and so waits to be told to keep it.
  bool send(const std::string& name, const Bytes& content);

  Link& link_;
  std::map<std::string, std::string> names_;  // by a file's path and state
  uint64_t sent_bytes_ = 0;
};

}  // namespace modelwhy
