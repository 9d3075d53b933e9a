#include "formats/coreml/read/unzip.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "base/no_room.h"
#include "base/zip.h"
#include "formats/coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

constexpr uint64_t kMostInMemory = uint64_t{128} << 20U;

class Archive {
 public:
  explicit Archive(const Bytes& file) : zip_(file, kMostInMemory) {}

  const std::vector<Zip::Member>& members() const { return zip_.members(); }

  Bytes read(const Zip::Member& member) {
    if (member.is_link) fail("is only a symbolic link in the zip; zip the file that it leads to");
    if (const auto found = unzipped_.find(member.index); found != unzipped_.end())
      return found->second;
    const bool fits = member.size <= room_;
    if (fits) room_ -= member.size;
    return unzipped_[member.index] = fits ? zip_.read(member) : to_disk(member);
  }

 private:
  // The mapping outlives the file's name. Zeros become holes, so that they fill no disk.
  Bytes to_disk(const Zip::Member& member) const {
    TempDir scratch;
    const std::string path = scratch.new_path("");
    std::ofstream file(path, std::ios::binary);
    const auto require = [&](bool is_written) {
      if (!is_written)
        throw NoRoom(fmt::format("{}: cannot be written: {}", path, std::strerror(errno)));
    };
    zip_.unzip(member, member.size, [&](std::string_view chunk) {
      const bool is_zeros = chunk[0] == 0 && chunk.substr(1) == chunk.substr(0, chunk.size() - 1);
      require((is_zeros ? file.seekp(std::ssize(chunk), std::ios::cur) : file << chunk).good());
    });
    file.close();
    std::error_code error;
    std::filesystem::resize_file(path, member.size, error);
    require(file.good() && !error);
    return Bytes::map_file(path);
  }

  Zip zip_;
  std::map<uint64_t, Bytes> unzipped_;
  uint64_t room_ = kMostInMemory;
};

}  // namespace

Folder::Files files_in_zip(const Bytes& archive) {
  const auto zip = std::make_shared<Archive>(archive);
  Folder::Files files;
  for (const Zip::Member& entry : zip->members()) {
    std::string name = entry.name;
    std::ranges::replace(name, '\\', '/');  // as Windows PowerShell writes them
    require_shallow(static_cast<int>(std::ranges::count(name, '/')), "folders");
    name = path_inside(name);
    if (name.empty() || name.ends_with('/') || is_added_by_macos(name)) continue;
    files[name] = {entry.size, [zip, &entry] { return zip->read(entry); }};
  }
  return files;
}

}  // namespace modelwhy::coreml
