#include "base/zip.h"

#include <sys/stat.h>
#include <zip.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "base/text.h"

namespace modelwhy {
namespace {

// Deflate reaches 1000 on one repeated byte, and about 30 on the text of `perf script`.
constexpr uint64_t kHighestRatio = 100;

zip_t* open_archive(const Bytes& file) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, &error);
  zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, &error);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive != nullptr) return archive;
  zip_source_free(source);
  fail("the zip archive is truncated or damaged: {}", cause);
}

bool is_link(zip_t* archive, uint64_t index) {
  zip_uint8_t system = 0;
  zip_uint32_t attributes = 0;
  return zip_file_get_external_attributes(archive, index, 0, &system, &attributes) == 0 &&
         system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16U);
}

}  // namespace

bool is_added_by_macos(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return path.starts_with("__MACOSX/") || name == ".DS_Store" || name.starts_with("._");
}

bool Zip::is_one(const Bytes& file) {
  return file.has_at(0, "PK\x03\x04") || file.has_at(0, "PK\x05\x06");  // or an empty one
}

Zip::Zip(Bytes file, uint64_t allowance)
    : file_(std::move(file)),
      archive_(open_archive(file_), zip_discard),
      allowance_(std::max(allowance, kHighestRatio * file_.size())) {
  const auto count = static_cast<uint64_t>(zip_get_num_entries(archive_.get(), 0));
  require_within_limit(count, kMostZipEntries, "entries");
  uint64_t total = 0;
  for (uint64_t i = 0; i < count; ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), i, 0, &entry) != 0 || entry.name == nullptr)
      fail("the zip archive is damaged: {}", zip_strerror(archive_.get()));
    if (entry.size > kMostUnzippedBytes - total)
      fail("unzips to too many bytes; the limit is {} GiB", kMostUnzippedBytes >> 30U);
    total += entry.size;
    const std::string name = entry.name;
    if (!name.ends_with('/') && !is_added_by_macos(name))
      members_.push_back({name, entry.size, i, is_link(archive_.get(), i)});
  }
}

const Zip::Member* Zip::find(std::string_view name) const {
  const zip_int64_t index = zip_name_locate(archive_.get(), std::string(name).c_str(), 0);
  if (index < 0) return nullptr;
  const auto found =
      std::ranges::lower_bound(members_, static_cast<uint64_t>(index), {}, &Member::index);
  return found != members_.end() && found->name == name ? &*found : nullptr;
}

Bytes Zip::read_start(const Member& member, uint64_t most_bytes) {
  const uint64_t size = std::min(member.size, most_bytes);
  if (size > allowance_ - bytes_read_) {
    fail("unzips to more than {}, the limit for a zip of {}; give it uncompressed",
         format_bytes(static_cast<double>(allowance_)),
         format_bytes(static_cast<double>(file_.size())));
  }
  bytes_read_ += size;
  std::vector<char> data;  // grows as bytes come, since the stated size may be false
  unzip(member, size,
        [&](std::string_view chunk) { data.insert(data.end(), chunk.begin(), chunk.end()); });
  return Bytes::of(std::move(data));
}

void Zip::unzip(const Member& member, uint64_t size,
                const std::function<void(std::string_view)>& take) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
  if (!entry) fail("cannot be unzipped: {}", zip_strerror(archive_.get()));
  // The checksum is tested only by a read past the end.
  const uint64_t wanted = size + (size == member.size ? 1 : 0);
  std::string chunk(std::min<uint64_t>(wanted, 1U << 20U), '\0');
  for (uint64_t done = 0; done < wanted;) {
    stop_if_interrupted();
    const zip_int64_t count =
        zip_fread(entry.get(), chunk.data(), std::min<uint64_t>(chunk.size(), wanted - done));
    if (count < 0) fail("cannot be unzipped: {}", zip_file_strerror(entry.get()));
    done += count;
    if (done > size || (count == 0 && done < size))
      fail("cannot be unzipped: it is not of the size that the zip states");
    if (count == 0) return;
    take(std::string_view(chunk).substr(0, count));
  }
}

}  // namespace modelwhy
