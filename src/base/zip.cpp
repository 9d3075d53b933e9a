#include "base/zip.h"

#include <zip.h>

#include <algorithm>

#include "base/error.h"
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

bool is_added_by_macos(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return path.starts_with("__MACOSX/") || name == ".DS_Store" || name.starts_with("._");
}

}  // namespace

bool Zip::is_one(const Bytes& file) {
  return file.has_at(0, "PK\x03\x04") || file.has_at(0, "PK\x05\x06");  // or an empty one
}

Zip::Zip(Bytes file, uint64_t allowance)
    : file_(std::move(file)),
      archive_(open_archive(file_), zip_discard),
      allowance_(std::min(std::max(allowance, kHighestRatio * file_.size()), kMostUnzippedBytes)) {
  const auto count = static_cast<uint64_t>(zip_get_num_entries(archive_.get(), 0));
  require_within_limit(count, kMostZipEntries, "entries");
  for (uint64_t i = 0; i < count; ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), i, 0, &entry) != 0 || entry.name == nullptr)
      fail("the zip archive is damaged: {}", zip_strerror(archive_.get()));
    const std::string name = entry.name;
    if (!name.ends_with('/') && !is_added_by_macos(name)) members_.push_back({name, entry.size, i});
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
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
  if (!entry) fail("cannot be unzipped: {}", zip_strerror(archive_.get()));
  // Grows as bytes come, since the stated size may be false. The checksum is tested only by a read
  // past the end.
  constexpr uint64_t kChunk = 1U << 20U;
  const uint64_t wanted = size + (size == member.size ? 1 : 0);
  std::vector<uint8_t> data;
  for (zip_int64_t count = 1; count > 0 && data.size() < wanted;) {
    const size_t done = data.size();
    data.resize(std::min(done + kChunk, wanted));
    count = zip_fread(entry.get(), &data[done], data.size() - done);
    if (count < 0) fail("cannot be unzipped: {}", zip_file_strerror(entry.get()));
    data.resize(done + count);
  }
  if (data.size() != size) fail("cannot be unzipped: it is not of the size that the zip states");
  return Bytes::of(std::move(data));
}

}  // namespace modelwhy
