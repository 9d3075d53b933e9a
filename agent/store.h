#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "base/bytes.h"
#include "base/files.h"
#include "device/descriptor.h"

namespace modelwhy::agent {

// The files that a device keeps between runs, named by the hashes of their contents. The folder has
//
//   files/HASH   models and their data; the one that was used longest ago goes first
//   kits/HASH/   the programs, which src/device/remote/bootstrap.cpp puts there
//   tmp/         what belongs to one run
//
// Several agents may use it at once.
class Store {
 public:
  Store(std::filesystem::path root, const std::filesystem::path& own_kit);
  // Leaves no more than the bound.
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  // Until the end it may keep as much as fits in memory, since models that are timed in turns are
  // loaded again and again.
  void set_bound(uint64_t most_bytes, uint64_t memory_bytes);
  bool is_full() const;
  // Of all three folders.
  uint64_t bytes() const;

  // True if it has the file. Otherwise it makes room, and write() and keep() must follow. The file
  // then stays until it is taken, whatever the bound.
  bool want(const std::string& name, uint64_t size);
  void write(const Bytes& piece);
  void keep();
  // Its path. Open it before the next want().
  std::string take(const std::string& name);

 private:
  std::filesystem::path path_of(const std::string& name) const;
  void make_room(uint64_t size, uint64_t most_bytes);

  std::filesystem::path root_;
  uint64_t most_bytes_ = UINT64_MAX;
  uint64_t most_while_running_ = UINT64_MAX;
  std::set<std::string> wanted_;
  std::string draft_name_;
  std::optional<PartialPath> draft_;
  Descriptor draft_file_;
};

}  // namespace modelwhy::agent
