#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

namespace modelwhy {

// Those who may read all of some inputs, besides the user, and so may read what is made from them.
class Readers {
 public:
  explicit Readers(const std::vector<std::string>& inputs);

  // The bits of a mode that let nobody else in.
  mode_t mask() const;
  // Takes all others' rights from an open file or folder.
  void confine(int descriptor) const;

 private:
  bool has_everyone_ = true;
  bool has_group_ = true;
  std::optional<gid_t> group_;  // set if only this one may read
};

}  // namespace modelwhy
