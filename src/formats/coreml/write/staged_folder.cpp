#include "formats/coreml/write/staged_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/places.h"
#include "base/readers.h"
#include "base/sync.h"
#include "base/zip.h"
#include "formats/coreml/read/package.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

bool overlaps(const std::string& output, const std::vector<std::string>& inputs) {
  // An input may be made of links into the output.
  return std::ranges::any_of(parts_of(inputs), [&](const fs::path& part) {
    return lies_in(output, part) || lies_in(part, output);
  });
}

// Returns the cause of a failure, or 0.
int seal(const fs::path& path, const Readers& readers) {
  stop_if_interrupted();
  std::error_code is_file;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, is_file)) {
    if (const int cause = seal(entry.path(), readers); cause != 0) return cause;
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  readers.confine(descriptor);
  const int cause = sync_to_disk(descriptor) ? 0 : errno;
  close(descriptor);
  return cause;
}

// Other tools call a file Manifest.json too.
bool is_package(const fs::path& path) {
  try {
    const Folder folder(path);
    return folder.has(spec_path_in(folder));
  } catch (const Error&) {
    return false;
  }
}

bool holds_only_parts(const fs::path& path) {
  std::error_code error;
  const auto count = std::count_if(fs::directory_iterator(path, error), {}, [](const auto& entry) {
    return !is_added_by_macos(entry.path().filename().string()) &&
           entry.path().filename() != kLoadingScript;
  });
  for (int i = 0; i < count; ++i) {
    if (!is_package(path / part_name(i))) return false;
  }
  return !error;
}

// Swaps two names in one step, where the file system can.
bool exchange(const std::string& a, const std::string& b) {
#ifdef __APPLE__
  return renamex_np(a.c_str(), b.c_str(), RENAME_SWAP) == 0;
#else
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#endif
}

}  // namespace

StagedFolder::StagedFolder(const std::string& destination, Holds holds,
                           std::vector<std::string> inputs)
    : name_(destination.substr(0, destination.find_last_not_of('/') + 1)),
      destination_(link_target(name_)),
      inputs_(std::move(inputs)),
      workspace_(destination_) {
  const fs::path name = fs::path(destination_).filename();
  if (name.empty() || name == "." || name == "..")
    fail("'{}' is not a name for a new folder", destination);
  if (overlaps(destination_, inputs_))
    fail("{}: overlaps the input, and inputs are never overwritten; name another output",
         destination);
  std::error_code missing;
  if (fs::exists(fs::symlink_status(destination_, missing))) {
    if (holds == Holds::Package && !is_package(destination_))
      fail("{}: exists and is not a package; name another output", destination);
    if (holds == Holds::Parts && !holds_only_parts(destination_))
      fail("{}: exists and is not the output of another --split or bisect; name another output",
           destination);
  }
  if (mkdir(workspace_.path().c_str(), S_IRWXU) != 0)
    fail("{}: cannot be written: {}", destination, std::strerror(errno));
}

void StagedFolder::publish() {
  std::vector<std::string> bounds = inputs_;
  bounds.push_back(destination_);
  // Or a power cut could leave empty files in the place of the old ones.
  if (const int cause = seal(path(), Readers(bounds)); cause != 0)
    fail("{}: cannot be written: {}", name_, std::strerror(cause));
  stop_if_interrupted();
  swap_in();
  sync_name_of(destination_);
}

void StagedFolder::swap_in() {
  const Uninterrupted until_both_are_renamed;
  const std::string old = scratch("old");
  std::error_code error;
  const bool replaces = fs::exists(fs::symlink_status(destination_, error));
  if (replaces && exchange(path(), destination_)) return;
  error.clear();
  if (replaces) fs::rename(destination_, old, error);
  if (!error) fs::rename(path(), destination_, error);
  if (!error) return;
  std::error_code ignored;
  if (replaces) fs::rename(old, destination_, ignored);
  fail("{}: cannot be written: {}", name_, error.message());
}

std::string StagedFolder::in_terms_of_destination(const std::string& message) const {
  const size_t end = message.rfind(": cannot be written");
  if (!message.starts_with(workspace_.path()) || end == std::string::npos) return message;
  return name_ + message.substr(end);
}

std::string part_name(size_t index) { return fmt::format("part-{}.mlpackage", index + 1); }

}  // namespace modelwhy::coreml
