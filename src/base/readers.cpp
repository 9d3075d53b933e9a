#include "base/readers.h"

#include <unistd.h>

#include "base/places.h"

namespace modelwhy {

Readers::Readers(const std::vector<std::string>& inputs) {
  for (const std::filesystem::path& part : parts_of(inputs)) {
    struct stat facts {};
    if (stat(part.c_str(), &facts) != 0) continue;
    const bool is_folder = S_ISDIR(facts.st_mode);
    const bool group_reads = (facts.st_mode & (is_folder ? S_IXGRP : S_IRGRP)) != 0;
    if (group_reads && (facts.st_mode & (is_folder ? S_IXOTH : S_IROTH)) != 0) continue;
    has_everyone_ = false;
    has_group_ = has_group_ && group_reads && group_.value_or(facts.st_gid) == facts.st_gid;
    group_ = facts.st_gid;
  }
}

mode_t Readers::mask() const {
  return S_IRWXU | (has_group_ ? S_IRWXG : 0) | (has_everyone_ ? S_IRWXO : 0);
}

// A file system without modes is no reason to fail.
void Readers::confine(int descriptor) const {
  struct stat facts {};
  if (has_everyone_ || fstat(descriptor, &facts) != 0) return;
  const gid_t group = group_.value_or(facts.st_gid);
  const bool keeps_group =
      has_group_ && (facts.st_gid == group || fchown(descriptor, facts.st_uid, group) == 0);
  fchmod(descriptor, facts.st_mode & (keeps_group ? mask() : S_IRWXU));
}

}  // namespace modelwhy
