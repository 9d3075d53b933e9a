#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace modelwhy::coreml {

// A tree of files: on disk, in a zip archive, or in the payload of a delegate call. Paths are
// relative, and one that leads outside the folder is refused.
class Folder {
 public:
  struct File {
    uint64_t size = 0;
    std::function<Bytes()> read;
  };
  using Files = std::map<std::string, File>;

  explicit Folder(std::string directory) : root_(std::move(directory)) {}
  explicit Folder(Files files) : files_(std::make_shared<Files>(std::move(files))) {}
  static Folder of_zip(const Bytes& archive);

  bool is_zipped() const { return is_zipped_; }
  Folder at(const std::string& path) const;
  bool has(const std::string& path) const { return size_of(path).has_value(); }
  std::optional<uint64_t> size_of(const std::string& path) const;
  Bytes read(const std::string& path) const;
  // The same for a file that must be Core ML's: fails, naming it, for what a failed download left.
  Bytes read_model_file(const std::string& path) const;

  // Where a link on the way takes `path`, if that is outside this folder.
  std::optional<std::string> place_outside(const std::string& path) const;
  // The symbolic links that lead outside.
  std::vector<std::string> links_out() const;

  // Every file, with those nearest the top first. Behind a link to a folder outside, only what has
  // the name or the form of a model's file.
  std::vector<std::string> list() const;
  uint64_t total_bytes() const;

 private:
  std::string locate(const std::string& path) const;

  std::string root_;
  std::shared_ptr<const Files> files_;  // null on disk
  bool is_zipped_ = false;
};

// A relative path in its shortest form. Fails if it leads outside its folder.
std::string path_inside(const std::string& path);

}  // namespace modelwhy::coreml
