#pragma once

#include <string>

namespace modelwhy::coreml {

// A folder that is filled under another name, and appears at its destination whole or not at all.
class StagedFolder {
 public:
  enum class Holds { Package, Parts };

  // Fails unless the destination is free, or is an older output that lies apart from `input`.
  StagedFolder(const std::string& destination, Holds holds, const std::string& input);
  ~StagedFolder();
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  std::string path() const { return scratch("new"); }
  // A path on the same disk, which is removed with this object.
  std::string scratch(const std::string& name) const { return workspace_ + "/" + name; }
  void publish();
  // A message that begins with a path in here, with the destination in the place of that path.
  std::string in_terms_of_destination(const std::string& message) const;

 private:
  std::string destination_;
  std::string workspace_;
};

// "part-1.mlpackage" for 0.
std::string part_name(size_t index);

}  // namespace modelwhy::coreml
