#include "agent/store.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/sync.h"
#include "base/text.h"

namespace modelwhy::agent {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostKits = 3;  // another release of modelwhy may be using one
// A phone whose storage is full stops working well.
constexpr uint64_t kSpareBytes = 64 << 20;

struct Entry {
  fs::path path;
  fs::file_time_type used;
  uint64_t bytes = 0;
};

// The one that was used last comes first.
std::vector<Entry> entries_in(const fs::path& folder) {
  std::vector<Entry> entries;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(folder, gone)) {
    const uint64_t bytes = entry.file_size(gone);
    entries.push_back({entry.path(), {}, gone ? 0 : bytes});
    entries.back().used = entry.last_write_time(gone);
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  return entries;
}

void mark_used(const fs::path& path) {
  std::error_code gone;
  fs::last_write_time(path, fs::file_time_type::clock::now(), gone);
}

void discard(const fs::path& path) {
  std::error_code gone;
  fs::remove_all(path, gone);
}

void require_written(bool is_done) {
  if (!is_done) fail("has no room for the model: {}", std::strerror(errno));
}

}  // namespace

Store::Store(fs::path root, const fs::path& own_kit) : root_(std::move(root)) {
  mark_used(own_kit);
  const std::vector<Entry> kits = entries_in(root_ / "kits");
  for (size_t i = kMostKits; i < kits.size(); ++i) {
    if (kits[i].path != own_kit) discard(kits[i].path);
  }
  // A power cut leaves these.
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::hours(24);
  for (const Entry& entry : entries_in(root_ / "tmp")) {
    if (entry.used < yesterday) discard(entry.path);
  }
}

Store::~Store() {
  wanted_.clear();
  make_room(0, most_bytes_);
}

void Store::set_bound(uint64_t most_bytes, uint64_t memory_bytes) {
  most_bytes_ = most_bytes;
  most_while_running_ = std::max(most_bytes, memory_bytes);
}

bool Store::is_full() const {
  constexpr uint64_t kNextToNothing = 1 << 20;
  std::error_code unknown;
  return fs::space(root_, unknown).available < kNextToNothing;
}

uint64_t Store::bytes() const {
  uint64_t total = 0;
  std::error_code gone;
  for (const auto& entry : fs::recursive_directory_iterator(root_, gone)) {
    if (const uint64_t bytes = entry.file_size(gone); !gone) total += bytes;
  }
  return total;
}

fs::path Store::path_of(const std::string& name) const {
  if (name.empty() || name.find_first_not_of("0123456789abcdef") != std::string::npos)
    fail("was sent a name that is no hash");
  return root_ / "files" / name;
}

void Store::make_room(uint64_t size, uint64_t most_bytes) {
  std::vector<Entry> files = entries_in(root_ / "files");
  uint64_t total = size;
  for (const Entry& file : files) total += file.bytes;
  std::error_code unknown;
  const auto lacks_space = [&] {
    return size > 0 && fs::space(root_, unknown).available < size + kSpareBytes;
  };
  for (; !files.empty() && (total > most_bytes || lacks_space()); files.pop_back()) {
    if (wanted_.contains(files.back().path.filename())) continue;
    discard(files.back().path);
    total -= files.back().bytes;
  }
}

bool Store::want(const std::string& name, uint64_t size) {
  const fs::path path = path_of(name);
  wanted_.insert(name);
  if (std::error_code missing; fs::file_size(path, missing) == size && !missing) {
    mark_used(path);
    return true;
  }
  make_room(size, most_while_running_);
  std::error_code unknown;
  if (const uint64_t free = fs::space(root_, unknown).available; free < size) {
    fail("has no room for the model: it needs {}, and {} are free",
         format_bytes(static_cast<double>(size)), format_bytes(static_cast<double>(free)));
  }
  draft_name_ = name;
  draft_.emplace(root_ / "tmp" / name);
  draft_file_ =
      Descriptor(open(draft_->path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  require_written(draft_file_.number() >= 0);
  return false;
}

void Store::write(const Bytes& piece) {
  for (std::string_view rest = piece.text(); !rest.empty();) {
    const ssize_t count = ::write(draft_file_.number(), rest.data(), rest.size());
    require_written(count >= 0);
    rest.remove_prefix(count);
  }
}

// Waiting for the disk also keeps its writing out of the timings.
void Store::keep() {
  require_written(sync_to_disk(draft_file_.number()));
  require_written(rename(draft_.value().path().c_str(), path_of(draft_name_).c_str()) == 0);
  draft_file_ = Descriptor();
  draft_.reset();
}

std::string Store::take(const std::string& name) {
  wanted_.erase(name);
  const fs::path path = path_of(name);
  if (!fs::exists(path)) fail("lost a model that it was just sent; is another run using it?");
  return path;
}

}  // namespace modelwhy::agent
