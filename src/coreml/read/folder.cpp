#include "coreml/read/folder.h"

#include <zip.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

// Deeper than any package, and it ends a loop of symbolic links.
constexpr int kDeepest = 8;

Bytes extract(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) fail("cannot be unzipped: {}", zip_strerror(archive));
  // The size in the archive's directory is not trusted with an allocation.
  constexpr size_t kChunk = 1U << 20U;
  std::vector<uint8_t> data;
  for (zip_int64_t count = 1; count > 0;) {
    const size_t size = data.size();
    data.resize(size + kChunk);
    count = zip_fread(file.get(), &data[size], kChunk);
    if (count < 0) fail("cannot be unzipped: {}", zip_file_strerror(file.get()));
    data.resize(size + count);
  }
  return Bytes::of(std::move(data));
}

}  // namespace

std::string path_inside(const std::string& path) {
  const fs::path normal = fs::path(path).lexically_normal();
  if (normal.is_absolute() || (!normal.empty() && *normal.begin() == "..") ||
      path.find('\0') != std::string::npos) {
    fail("the path '{}' leads outside the package", path);
  }
  return normal == "." ? "" : normal.string();
}

bool is_zip(const Bytes& file) { return file.has_at(0, "PK\x03\x04"); }

Folder Folder::of_zip(const Bytes& archive) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(archive.data(), archive.size(), 0, &error);
  zip_t* opened = zip_open_from_source(source, ZIP_RDONLY, &error);
  if (opened == nullptr) {
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    zip_source_free(source);
    fail("the zip archive is truncated or damaged: {}", cause);
  }
  const std::shared_ptr<zip_t> zip(opened, [archive](zip_t* done) { zip_discard(done); });
  Files files;
  for (zip_int64_t i = 0; i < zip_get_num_entries(opened, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(opened, i, 0, &entry) != 0) fail("{}", zip_strerror(opened));
    std::string name = entry.name;
    std::ranges::replace(name, '\\', '/');  // as Windows PowerShell writes them
    name = path_inside(name);
    // The Finder adds a shadow of each file under __MACOSX.
    if (name.empty() || name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    files[name] = {entry.size, [zip, i] { return extract(zip.get(), i); }};
  }
  return Folder(std::move(files));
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
  if (!files_) return Bytes::map_file(place);
  const auto found = files_->find(place);
  if (found == files_->end()) fail("No such file or directory");
  return found->second.read();
}

std::vector<std::string> Folder::list() const {
  std::vector<std::string> paths;
  const std::string prefix = locate("");
  if (files_) {
    for (const auto& [path, file] : *files_) {
      if (path.starts_with(prefix)) paths.push_back(path.substr(prefix.size()));
    }
  } else {
    std::error_code error;
    fs::recursive_directory_iterator entry(prefix, fs::directory_options::follow_directory_symlink,
                                           error);
    for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      if (entry.depth() >= kDeepest) entry.disable_recursion_pending();
      const std::string path = entry->path().string().substr(prefix.size());
      if (has(path)) paths.push_back(path);
    }
  }
  std::ranges::sort(paths, {}, [](const std::string& path) {
    return std::pair(std::ranges::count(path, '/'), path);
  });
  return paths;
}

uint64_t Folder::total_bytes() const {
  uint64_t total = 0;
  for (const std::string& path : list()) total += size_of(path).value_or(0);
  return total;
}

}  // namespace modelwhy::coreml
