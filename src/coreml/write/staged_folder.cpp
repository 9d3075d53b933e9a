#include "coreml/write/staged_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/interrupt.h"
#include "coreml/read/package.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& inner, const fs::path& outer) {
  std::error_code missing;
  for (fs::path path = fs::weakly_canonical(fs::absolute(inner), missing); path.has_relative_path();
       path = path.parent_path()) {
    if (fs::equivalent(path, outer, missing)) return true;
  }
  return false;
}

bool overlaps(const std::string& output, const std::string& input) {
  if (lies_in(output, input) || lies_in(input, output)) return true;
  // The input may be made of links into the output.
  return std::ranges::any_of(Folder(input).list(), [&](const std::string& file) {
    return lies_in(fs::path(input) / file, output);
  });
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
  const auto count = std::distance(fs::directory_iterator(path, error), {});
  for (int i = 0; i < count; ++i) {
    if (!is_package(path / part_name(i))) return false;
  }
  return !error;
}

}  // namespace

StagedFolder::StagedFolder(const std::string& destination, Holds holds, const std::string& input)
    : destination_(destination.substr(0, destination.find_last_not_of('/') + 1)) {
  const fs::path name = fs::path(destination_).filename();
  if (name.empty() || name == "." || name == "..")
    fail("'{}' is not a name for a new folder", destination);
  if (overlaps(destination_, input))
    fail("{}: overlaps the input, and inputs are never overwritten; name another output",
         destination);
  std::error_code missing;
  if (fs::exists(fs::symlink_status(destination_, missing))) {
    if (holds == Holds::Package && !is_package(destination_))
      fail("{}: exists and is not a package; name another output", destination);
    if (holds == Holds::Parts && !holds_only_parts(destination_))
      fail("{}: exists and is not the output of another --split; name another output", destination);
  }
  // Beside the destination, because a rename is atomic only within one file system.
  workspace_ = destination_ + ".partial-XXXXXX";
  if (mkdtemp(workspace_.data()) == nullptr)
    fail("{}: cannot be written: {}", destination, std::strerror(errno));
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  fs::remove_all(workspace_, ignored);
}

void StagedFolder::publish() {
  stop_if_interrupted();
  const std::string old = scratch("old");
  std::error_code error;
  const bool replaces = fs::exists(fs::symlink_status(destination_, error));
  error.clear();
  if (replaces) fs::rename(destination_, old, error);
  if (!error) fs::rename(path(), destination_, error);
  if (!error) return;
  std::error_code ignored;
  if (replaces) fs::rename(old, destination_, ignored);
  fail("{}: cannot be written: {}", destination_, error.message());
}

std::string part_name(size_t index) { return fmt::format("part-{}.mlpackage", index + 1); }

}  // namespace modelwhy::coreml
