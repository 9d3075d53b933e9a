#include "coreml/read/folder.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file_kind.h"
#include "coreml/read/bounds.h"
#include "coreml/read/unzip.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

// Follows symbolic links, but not one that leads back to a folder that holds it.
class Lister {
 public:
  void add(const fs::path& directory, const std::string& prefix) {
    std::error_code error;
    const fs::path real = fs::canonical(directory, error);
    if (error || std::ranges::count(open_, real) > 0) return;
    require_shallow(static_cast<int>(open_.size()), "folders");
    open_.push_back(real);
    for (fs::directory_iterator entry(real, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      require_at_most(++entries_, kMostZipEntries, "files");
      const std::string path = prefix + entry->path().filename().string();
      std::error_code dangling;
      if (entry->is_directory(dangling)) add(entry->path(), path + "/");
      if (entry->is_regular_file(dangling)) paths.push_back(path);
    }
    open_.pop_back();
  }

  std::vector<std::string> paths;

 private:
  std::vector<fs::path> open_;
  uint64_t entries_ = 0;
};

}  // namespace

std::string path_inside(const std::string& path) {
  const fs::path normal = fs::path(path).lexically_normal();
  if (normal.is_absolute() || (!normal.empty() && *normal.begin() == "..") ||
      path.find('\0') != std::string::npos) {
    fail("the path '{}' leads outside the package", path);
  }
  return normal == "." ? "" : normal.string();
}

Folder Folder::of_zip(const Bytes& archive) { return Folder(files_in_zip(archive)); }

std::string Folder::locate(const std::string& path) const {
  return (fs::path(root_) / path_inside(path)).string();
}

Folder Folder::at(const std::string& path) const {
  Folder folder = *this;
  folder.root_ = locate(path);
  return folder;
}

std::optional<uint64_t> Folder::size_of(const std::string& path) const {
  if (files_) {
    const auto found = files_->find(locate(path));
    return found == files_->end() ? std::nullopt : std::optional(found->second.size);
  }
  std::error_code error;
  const uint64_t size = fs::file_size(locate(path), error);
  return error ? std::nullopt : std::optional(size);
}

Bytes Folder::read(const std::string& path) const {
  const std::string place = locate(path);
  if (!files_) {
    require_target(place);
    return Bytes::map_file(place);
  }
  const auto found = files_->find(place);
  if (found == files_->end()) fail("No such file or directory");
  return found->second.read();
}

Bytes Folder::read_model_file(const std::string& path) const {
  Bytes file = read(path);
  if (const auto verdict = foreign_verdict(file)) fail("{}", *verdict);
  return file;
}

std::vector<std::string> Folder::list() const {
  std::vector<std::string> paths;
  const std::string prefix = locate("");
  if (files_) {
    for (const auto& [path, file] : *files_) {
      if (path.starts_with(prefix)) paths.push_back(path.substr(prefix.size()));
    }
  } else {
    Lister lister;
    lister.add(prefix, "");
    paths = std::move(lister.paths);
  }
  std::ranges::sort(paths, {}, [](const std::string& path) {
    return std::pair(std::ranges::count(path, '/'), std::string_view(path));
  });
  return paths;
}

uint64_t Folder::total_bytes() const {
  uint64_t total = 0;
  for (const std::string& path : list()) total += size_of(path).value_or(0);
  return total;
}

}  // namespace modelwhy::coreml
