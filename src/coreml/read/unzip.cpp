#include "coreml/read/unzip.h"

#include <sys/stat.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "base/interrupt.h"
#include "base/no_room.h"
#include "coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

constexpr uint64_t kMostInMemory = uint64_t{128} << 20U;

zip_t* open_archive(const Bytes& file) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, &error);
  zip_t* opened = zip_open_from_source(source, ZIP_RDONLY, &error);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (opened != nullptr) return opened;
  zip_source_free(source);
  fail("the zip archive is truncated or damaged: {}", cause);
}

class Archive {
 public:
  explicit Archive(Bytes file) : file_(std::move(file)), zip_(open_archive(file_), zip_discard) {}

  zip_t* get() const { return zip_.get(); }

  Bytes read(zip_uint64_t index, uint64_t size) {
    if (const auto found = unzipped_.find(index); found != unzipped_.end()) return found->second;
    if (is_link(index)) fail("is only a symbolic link in the zip; zip the file that it leads to");
    const Bytes data = size <= room_ ? to_memory(index, size) : to_disk(index, size);
    return unzipped_[index] = data;
  }

 private:
  bool is_link(zip_uint64_t index) const {
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    return zip_file_get_external_attributes(get(), index, 0, &system, &attributes) == 0 &&
           system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16U);
  }

  // The stated size has passed the limits, so the entry is held to it.
  template <typename Take>
  void unzip(zip_uint64_t index, uint64_t size, Take take) const {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen_index(get(), index, 0),
                                                                  zip_fclose);
    if (!entry) fail("cannot be unzipped: {}", zip_strerror(get()));
    std::string chunk(std::min<uint64_t>(size + 1, 1U << 20U), '\0');
    for (uint64_t done = 0;;) {
      stop_if_interrupted();
      const zip_int64_t count = zip_fread(entry.get(), chunk.data(), chunk.size());
      if (count < 0) fail("cannot be unzipped: {}", zip_file_strerror(entry.get()));
      done += count;
      if (done > size || (count == 0 && done < size))
        fail("cannot be unzipped: it is not of the size that the zip states");
      if (count == 0) return;
      take(std::string_view(chunk).substr(0, count));
    }
  }

  Bytes to_memory(zip_uint64_t index, uint64_t size) {
    std::vector<char> data;
    data.reserve(size);
    unzip(index, size,
          [&](std::string_view chunk) { data.insert(data.end(), chunk.begin(), chunk.end()); });
    room_ -= size;
    return Bytes::of(std::move(data));
  }

  // The mapping outlives the file's name. Zeros become holes, so that they fill no disk.
  Bytes to_disk(zip_uint64_t index, uint64_t size) const {
    TempDir scratch;
    const std::string path = scratch.new_path("");
    std::ofstream file(path, std::ios::binary);
    const auto require = [&](bool is_written) {
      if (!is_written)
        throw NoRoom(fmt::format("{}: cannot be written: {}", path, std::strerror(errno)));
    };
    unzip(index, size, [&](std::string_view chunk) {
      const bool is_zeros = chunk[0] == 0 && chunk.substr(1) == chunk.substr(0, chunk.size() - 1);
      require((is_zeros ? file.seekp(std::ssize(chunk), std::ios::cur) : file << chunk).good());
    });
    file.close();
    std::error_code error;
    std::filesystem::resize_file(path, size, error);
    require(file.good() && !error);
    return Bytes::map_file(path);
  }

  Bytes file_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::map<zip_uint64_t, Bytes> unzipped_;
  uint64_t room_ = kMostInMemory;
};

}  // namespace

Folder::Files files_in_zip(const Bytes& archive) {
  const auto zip = std::make_shared<Archive>(archive);
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip->get(), 0));
  require_within_limit(count, kMostZipEntries, "entries");
  Folder::Files files;
  uint64_t total = 0;
  for (zip_uint64_t i = 0; i < count; ++i) {
    zip_stat_t entry;
    if (zip_stat_index(zip->get(), i, 0, &entry) != 0 || entry.name == nullptr)
      fail("the zip archive is damaged: {}", zip_strerror(zip->get()));
    std::string name = entry.name;
    std::ranges::replace(name, '\\', '/');  // as Windows PowerShell writes them
    require_shallow(static_cast<int>(std::ranges::count(name, '/')), "folders");
    name = path_inside(name);
    if (name.empty() || name.ends_with('/') || is_added_by_macos(name)) continue;
    if (entry.size > kMostUnzippedBytes - total)
      fail("unzips to too many bytes; the limit is {} GiB", kMostUnzippedBytes >> 30U);
    total += entry.size;
    files[name] = {entry.size, [zip, i, size = entry.size] { return zip->read(i, size); }};
  }
  return files;
}

}  // namespace modelwhy::coreml
