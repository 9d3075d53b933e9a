#include "base/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"

// Clang has this header only where its sanitizers are installed.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) static_cast<void>(size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) static_cast<void>(size)
#endif

namespace modelwhy {

// Bytes are used by one thread at a time.
struct Bytes::Lazy {
  mutable Recipe recipe;  // until `whole` is made, which frees the sources
  mutable Bytes whole;
};

const Bytes::Lazy& Bytes::as_lazy() const { return *static_cast<const Lazy*>(owner_.get()); }

Bytes Bytes::lazy(size_t size, Recipe recipe) {
  constexpr size_t kMadeAtOnce = 1 << 14;  // as quick as to make a few parts
  if (size == 0) return {};
  if (size <= kMadeAtOnce)
    return recipe.make(recipe.sources, 0, static_cast<int64_t>(size / recipe.unit));
  return {std::make_shared<Lazy>(Lazy{std::move(recipe)}), nullptr, size};
}

Bytes Bytes::made() const {
  if (!is_lazy()) return *this;
  auto& [recipe, whole] = as_lazy();
  if (whole.empty()) {
    for (Bytes& source : recipe.sources) source = source.made();
    whole = recipe.make(recipe.sources, 0, static_cast<int64_t>(size_ / recipe.unit));
    recipe = {};
  }
  return whole;
}

bool Bytes::equals(const Bytes& other) const {
  if (size_ != other.size_) return false;
  if (place() == other.place()) return true;
  if (is_lazy() && other.is_lazy()) {
    const Recipe& a = as_lazy().recipe;
    const Recipe& b = other.as_lazy().recipe;
    if (a.make && a.steps == b.steps &&
        std::ranges::equal(a.sources, b.sources, std::mem_fn(&Bytes::equals)))
      return true;
  }
  return excerpts_of(*this) == excerpts_of(other) && text() == other.text();
}

Bytes Bytes::map_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail("{}", std::strerror(errno));
  if (S_ISDIR(status.st_mode)) fail("is a directory");
  if (!S_ISREG(status.st_mode)) fail("is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};

  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) fail("{}", std::strerror(errno));
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const int cause = errno;
  close(file);
  if (address == MAP_FAILED) fail("cannot be mapped: {}", std::strerror(cause));
  // The rest of the last page can be read, which would hide an overrun from AddressSanitizer.
  [[maybe_unused]] const size_t slack = align_up(size, getpagesize()) - size;
  ASAN_POISON_MEMORY_REGION(static_cast<char*>(address) + size, slack);
  const std::shared_ptr<void> owner(address, [=](void* start) {
    ASAN_UNPOISON_MEMORY_REGION(static_cast<char*>(start) + size, slack);
    munmap(start, size);
  });
  return {owner, static_cast<const uint8_t*>(address), size};
}

Bytes Bytes::copy(const void* data, size_t size) {
  const auto* first = static_cast<const uint8_t*>(data);
  return of(std::vector<uint8_t>(first, first + size));
}

void Bytes::require(uint64_t offset, uint64_t size, std::string_view what) const {
  if (offset > size_ || size > size_ - offset) {
    fail("truncated or damaged: {} needs {} bytes at offset {}, but the data ends at {}", what,
         size, offset, size_);
  }
}

Bytes Bytes::slice(uint64_t offset, uint64_t size, std::string_view what) const {
  require(offset, size, what);
  if (!is_lazy()) return {owner_, data_ + offset, size};
  const auto& [recipe, whole] = as_lazy();
  if (!whole.empty() || size == size_) return made().slice(offset, size, what);
  const auto first = static_cast<int64_t>(offset / recipe.unit);
  const auto end = static_cast<int64_t>((offset + size + recipe.unit - 1) / recipe.unit);
  return recipe.make(recipe.sources, first, end - first).slice(offset % recipe.unit, size, what);
}

bool Bytes::has_at(size_t offset, std::string_view magic) const {
  return offset <= size_ && text().substr(offset).starts_with(magic);
}

std::string excerpts_of(const Bytes& bytes) {
  constexpr size_t kPlaces = 16;
  constexpr size_t kEach = 512;
  if (bytes.size() <= kPlaces * kEach) return std::string(bytes.text());
  std::string sample;
  for (size_t i = 0; i < kPlaces; ++i)
    sample += bytes.slice((bytes.size() - kEach) * i / (kPlaces - 1), kEach, "an excerpt").text();
  return sample;
}

}  // namespace modelwhy
