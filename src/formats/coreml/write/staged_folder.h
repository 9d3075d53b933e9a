#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace modelwhy::coreml {

// A folder that is filled under another name, and appears at its destination whole or not at all.
class StagedFolder {
 public:
  enum class Holds { Package, Parts };

  // Fails unless the destination is free, or is an older output that lies apart from `inputs`.
  // Nobody may read it who may not read those. A link stays one, and what it leads to is written.
  StagedFolder(const std::string& destination, Holds holds, std::vector<std::string> inputs);

  std::string path() const { return scratch("new"); }
  // A path on the same disk, which is removed with this object.
  std::string scratch(const std::string& name) const { return workspace_.path() + "/" + name; }
  void publish();
  // A message that begins with a path in here, with the destination in the place of that path.
  std::string in_terms_of_destination(const std::string& message) const;

 private:
  void swap_in();

  std::string name_;
  std::string destination_;
  std::vector<std::string> inputs_;
  PartialPath workspace_;
};

// Beside the parts that `bisect` writes.
constexpr const char* kLoadingScript = "load_parts.py";

// "part-1.mlpackage" for 0.
std::string part_name(size_t index);

}  // namespace modelwhy::coreml
