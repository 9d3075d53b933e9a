#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace modelwhy {

// Waits until an open file or folder is on its disk. A file system that cannot do so is no failure.
inline bool sync_to_disk(int descriptor) {
#ifdef F_FULLFSYNC
  if (fcntl(descriptor, F_FULLFSYNC) == 0)
    return true;  // on a Mac, fsync stops at the disk's cache
#endif
  return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP;
}

// Makes a rename to `path` last. If this fails, a power cut leaves the old file, whole.
inline void sync_name_of(const std::filesystem::path& path) {
  const int folder = open((path.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  sync_to_disk(folder);
  close(folder);
}

}  // namespace modelwhy
