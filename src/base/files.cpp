#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/no_room.h"
#include "base/places.h"
#include "base/readers.h"
#include "base/sync.h"
#include "base/warden.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const std::string& path, int cause) {
  const std::string message = fmt::format("{}: cannot be written: {}", path, std::strerror(cause));
  if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) throw NoRoom(message);
  throw Error(message);
}

// Not mkdtemp, because a warden must know a name before it exists.
std::string unguessable_name() {
  std::random_device source;
  return fmt::format("modelwhy-{:08x}{:08x}", source(), source());
}

class OpenFile {
 public:
  // Errors name `shown_as`.
  OpenFile(const std::string& path, int flags, std::string shown_as, mode_t mask = ACCESSPERMS)
      : shown_as_(std::move(shown_as)),
        descriptor_(
            open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, DEFFILEMODE & mask)) {
    require(descriptor_ >= 0);
  }
  ~OpenFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  void append(const Bytes& bytes) const {
    constexpr size_t kBetweenInterrupts = size_t{16} << 20U;
    for (size_t done = 0; done < bytes.size();) {
      stop_if_interrupted();
      const ssize_t count = write(descriptor_, bytes.data() + done,
                                  std::min(bytes.size() - done, kBetweenInterrupts));
      require(count >= 0);
      done += count;
    }
  }

  // A file system without modes is no reason to fail.
  void set_mode(mode_t mode) const { fchmod(descriptor_, mode); }
  void confine_to(const Readers& readers) const { readers.confine(descriptor_); }
  void sync() const { require(sync_to_disk(descriptor_)); }

  // A network file system may report a full disk only now.
  void close() { require(::close(std::exchange(descriptor_, -1)) == 0); }

 private:
  void require(bool is_done) const {
    if (!is_done) fail_to_write(shown_as_, errno);
  }

  std::string shown_as_;
  int descriptor_;
};

}  // namespace

PartialPath::PartialPath(const std::string& destination)
    : path_(fs::path(destination).replace_filename("." + unguessable_name() + ".partial")) {
  warden::remove_if_killed(path_);
}

PartialPath::~PartialPath() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  warden::forget(path_);
}

TempDir::TempDir() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) fail("no directory for temporary files (TMPDIR): {}", error.message());
  path_ = parent / unguessable_name();
  warden::remove_if_killed(path_);
  if (mkdir(path_.c_str(), S_IRWXU) == 0) return;
  const int cause = errno;
  warden::forget(path_);
  fail_to_write(parent, cause);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  warden::forget(path_);
}

std::string TempDir::new_path(const std::string& suffix) {
  return fmt::format("{}/{}{}", path_, count_++, suffix);
}

void write_file(const std::string& path, const std::vector<Bytes>& pieces) {
  OpenFile file(path, O_TRUNC, path);
  for (const Bytes& piece : pieces) file.append(piece);
  file.close();
}

void require_safe_output(const std::string& path, const std::vector<std::string>& inputs) {
  if (path.empty()) fail("'' is not a file name");
  const std::string target = link_target(path);
  std::error_code missing;
  for (const fs::path& part : parts_of(inputs)) {
    if (!lies_in(target, part)) continue;
    if (lies_in(part, target))
      fail("{}: is an input or another output, and is never overwritten; name another file", path);
    if (!fs::is_regular_file(part, missing))
      fail("{}: lies inside {}, which is an input or another output; name another file", path,
           part.string());
  }
  if (fs::is_symlink(target, missing)) fail_to_write(path, ELOOP);
  if (fs::exists(target, missing) && !fs::is_regular_file(target, missing)) {
    fail("{}: exists and is not a regular file", path);
  }
  if (path.ends_with('/')) fail("'{}' is not a file name, since it ends in a slash", path);
  if (access((fs::absolute(target).parent_path() / ".").c_str(), W_OK) != 0)
    fail_to_write(path, errno);
}

void publish_file(const std::string& source, const std::string& destination,
                  const std::vector<std::string>& inputs) {
  const std::string target = link_target(destination);
  std::vector<std::string> bounds = inputs;
  bounds.push_back(target);
  const Readers readers(bounds);
  const PartialPath partial(target);
  OpenFile file(partial.path(), O_EXCL, destination, readers.mask());
  if (struct stat earlier{}; stat(target.c_str(), &earlier) == 0)
    file.set_mode((earlier.st_mode & readers.mask()) | S_IWUSR);
  file.confine_to(readers);
  file.append(within(source, [&] { return Bytes::map_file(source); }));
  file.sync();
  file.close();
  stop_if_interrupted();
  if (rename(partial.path().c_str(), target.c_str()) != 0) fail_to_write(destination, errno);
  sync_name_of(target);
}

void publish_text(std::string_view text, const std::string& destination,
                  const std::vector<std::string>& inputs) {
  TempDir scratch;
  const std::string draft = scratch.new_path("");
  write_file(draft, {Bytes::copy(text.data(), text.size())});
  publish_file(draft, destination, inputs);
}

}  // namespace modelwhy
