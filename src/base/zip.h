#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"

struct zip;

namespace modelwhy {

// The Finder's notes on a folder, or the shadow of a file in an archive or on a foreign disk.
bool is_added_by_macos(std::string_view path);

class Zip {
 public:
  struct Member {
    std::string name;
    uint64_t size = 0;
    uint64_t index = 0;
    bool is_link = false;
  };

  static bool is_one(const Bytes& file);

  // All reads into memory together may give 100 times the archive's size, or `allowance` if that is
  // more.
  explicit Zip(Bytes file, uint64_t allowance = uint64_t{32} << 20U);

  // The files, in the archive's order, without those that macOS adds.
  const std::vector<Member>& members() const { return members_; }
  const Member* find(std::string_view name) const;

  Bytes read(const Member& member) { return read_start(member, UINT64_MAX); }
  Bytes read_start(const Member& member, uint64_t most_bytes);
  // Gives its first `size` bytes in chunks, and fails unless it has what the zip states.
  void unzip(const Member& member, uint64_t size,
             const std::function<void(std::string_view)>& take) const;

 private:
  Bytes file_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<Member> members_;
  uint64_t allowance_;
  uint64_t bytes_read_ = 0;
};

}  // namespace modelwhy
