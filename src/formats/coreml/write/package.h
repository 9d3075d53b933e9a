#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/coreml/read/folder.h"
#include "formats/coreml/write/function.h"

namespace modelwhy::coreml {

// An .mlpackage, open for editing. Whatever is not edited is saved as it was read.
class Package {
 public:
  explicit Package(Folder folder);
  ~Package();
  Package(const Package&) = delete;
  Package& operator=(const Package&) = delete;

  // The functions of its ML Program, or of those in its pipeline.
  std::vector<std::string> function_names() const;
  bool is_pipeline() const;
  // What is newer than the schema, a sentence each, and how many such fields there are.
  std::vector<std::string> newer_parts() const;
  size_t unknown_fields() const;
  // The data of the blobs, in the order in which the programs refer to them.
  std::vector<Bytes> blobs() const;

  // With the sizes of flexible inputs at `shapes`, or else at their defaults.
  Function lift(size_t index, const std::map<std::string, Ints>& shapes = {}) const;
  // Takes a function that was lifted since the last change to it.
  void store(size_t index, const Function& function);

  // Removes the other functions of an ML Program, so that this one has the index 0.
  void keep_only(size_t index);

  // Both return how many weights they changed.
  size_t move_inline_weights();
  size_t merge_duplicate_weights();

  // Ends the editing.
  void save(const std::string& directory);

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
};

}  // namespace modelwhy::coreml
