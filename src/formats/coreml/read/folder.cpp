#include "formats/coreml/read/folder.h"

#include <algorithm>
#include <filesystem>
#include <regex>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/places.h"
#include "formats/coreml/blobs.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/unzip.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

bool is_part_of_model(const fs::directory_entry& entry) {
  static const std::regex names(
      R"(Data|com\.apple\.CoreML|weights|analytics|neural_network_optionals|model\d+|)"
      R"(model\.(mlmodel|mil|espresso\.\w+)|(coremldata|weight\d*)\.bin|)"
      R"((Manifest|[Mm]etadata|FeatureDescriptions)\.json)");
  try {
    return std::regex_match(entry.path().filename().string(), names) ||
           is_weight_file(Bytes::map_file(entry.path()));
  } catch (const Error&) {
    return false;
  }
}

// Follows symbolic links, but not one that leads back to a folder that holds it.
class Lister {
 public:
  void add(const fs::path& directory, const std::string& prefix) {
    std::error_code error;
    const fs::path real = fs::canonical(directory, error);
    if (error || std::ranges::count(open_, real) > 0) return;
    require_shallow(static_cast<int>(open_.size()), "folders");
    open_.push_back(real);
    const bool is_outside = !lies_in(real, open_[0]);
    for (fs::directory_iterator entry(real, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      require_at_most(++entries_, kMostZipEntries, "files");
      const std::string path = prefix + entry->path().filename().string();
      std::error_code dangling;
      const bool is_folder = entry->is_directory(dangling);
      const bool leads_out =
          !is_outside && entry->is_symlink(dangling) && !lies_in(entry->path(), open_[0]);
      if (leads_out) links_out.push_back(path);
      if ((is_outside || (leads_out && is_folder)) && !is_part_of_model(*entry)) continue;
      if (is_folder) add(entry->path(), path + "/");
      if (entry->is_regular_file(dangling)) paths.push_back(path);
    }
    open_.pop_back();
  }

  std::vector<std::string> paths;
  std::vector<std::string> links_out;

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

Folder Folder::of_zip(const Bytes& archive) {
  Folder folder(files_in_zip(archive));
  folder.is_zipped_ = true;
  return folder;
}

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

std::optional<std::string> Folder::place_outside(const std::string& path) const {
  if (files_ || lies_in(locate(path), root_)) return std::nullopt;
  std::error_code missing;
  return fs::weakly_canonical(locate(path), missing);
}

std::vector<std::string> Folder::links_out() const {
  Lister lister;
  if (!files_) lister.add(root_, "");
  std::ranges::sort(lister.links_out);
  return lister.links_out;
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
