#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace modelwhy {

// A private directory that is removed with everything in it.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  // A path in the directory that has not been given out before.
  std::string new_path(const std::string& suffix);

 private:
  std::string path_;
  int count_ = 0;
};

// Where an output is made before it is renamed into place. That is beside its destination, because
// a rename is atomic only within one file system. What is left there goes with this object.
class PartialPath {
 public:
  explicit PartialPath(const std::string& destination);
  ~PartialPath();
  PartialPath(const PartialPath&) = delete;
  PartialPath& operator=(const PartialPath&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

void write_file(const std::string& path, const std::vector<Bytes>& pieces);

// Fails unless `path` can be written without harm to any of `inputs`, which may be folders.
void require_safe_output(const std::string& path, const std::vector<std::string>& inputs);

// Copies `source` to `destination`, which appears whole or not at all, and which nobody may read
// who may not read all of `inputs`. A link stays one, and what it leads to is written.
void publish_file(const std::string& source, const std::string& destination,
                  const std::vector<std::string>& inputs = {});

void publish_text(std::string_view text, const std::string& destination,
                  const std::vector<std::string>& inputs = {});

}  // namespace modelwhy
