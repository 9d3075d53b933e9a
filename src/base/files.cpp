#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/interrupt.h"

namespace modelwhy {

namespace fs = std::filesystem;

TempDir::TempDir() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) fail("no directory for temporary files (TMPDIR): {}", error.message());
  path_ = parent / "modelwhy-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) fail("{}: {}", parent.string(), std::strerror(errno));
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::new_path(const std::string& suffix) {
  return fmt::format("{}/{}{}", path_, count_++, suffix);
}

void write_file(const std::string& path, const std::vector<Bytes>& pieces) {
  std::ofstream file(path, std::ios::binary | std::ios::trunc);
  for (const Bytes& piece : pieces) file << piece.text();
  file.close();
  if (!file) fail("{}: cannot be written: {}", path, std::strerror(errno));
}

void require_safe_output(const std::string& path, const std::vector<std::string>& inputs) {
  std::error_code missing;
  for (const std::string& input : inputs) {
    if (fs::equivalent(path, input, missing)) {
      fail("{}: is an input, and inputs are never overwritten; name another output", path);
    }
  }
  if (fs::exists(path, missing) && !fs::is_regular_file(path, missing)) {
    fail("{}: exists and is not a regular file", path);
  }
  if (fs::path(path).filename().empty()) fail("'{}' is not a file name", path);
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0) {
    fail("{}: cannot be written: {}", path, std::strerror(errno));
  }
}

void publish_file(const std::string& source, const std::string& destination) {
  // Beside the destination, because a rename is atomic only within one file system.
  const std::string partial = fmt::format("{}.{}.partial", destination, getpid());
  try {
    fs::copy_file(source, partial, fs::copy_options::overwrite_existing);
    fs::permissions(partial, fs::perms::owner_write, fs::perm_options::add);
    stop_if_interrupted();
    fs::rename(partial, destination);
  } catch (const fs::filesystem_error& error) {
    unlink(partial.c_str());
    fail("{}: cannot be written: {}", destination, error.code().message());
  } catch (const Interrupted&) {
    unlink(partial.c_str());
    throw;
  }
}

}  // namespace modelwhy
