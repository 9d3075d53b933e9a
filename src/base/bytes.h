#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// An immutable range of bytes that keeps its owner, a mapped file or a buffer, alive.
class Bytes {
 public:
  Bytes() = default;

  static Bytes map_file(const std::string& path);
  static Bytes copy(const void* data, size_t size);

  template <typename T>
  static Bytes of(std::vector<T> items) {
    auto owner = std::make_shared<std::vector<T>>(std::move(items));
    return {owner, reinterpret_cast<const uint8_t*>(owner->data()), owner->size() * sizeof(T)};
  }

  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }

  // Fails, naming `what`, if the range is not inside these bytes.
  Bytes slice(uint64_t offset, uint64_t size, std::string_view what) const;
  bool has_at(size_t offset, std::string_view magic) const;

  // Little-endian, like every host that ExecuTorch runs on.
  template <typename T>
  T read(uint64_t offset, std::string_view what) const {
    require(offset, sizeof(T), what);
    T value;
    std::memcpy(&value, data_ + offset, sizeof(T));
    return value;
  }

 private:
  Bytes(std::shared_ptr<const void> owner, const uint8_t* data, size_t size)
      : owner_(std::move(owner)), data_(data), size_(size) {}
  void require(uint64_t offset, uint64_t size, std::string_view what) const;

  std::shared_ptr<const void> owner_;
  const uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

// The bytes themselves if they are few, or else a few kB from all over them. It tells weights apart
// in a time that does not depend on their size, but does not prove two equal.
std::string excerpts_of(const Bytes& bytes);

std::string sha256_hex(const Bytes& bytes);

constexpr uint64_t align_up(uint64_t size, uint64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace modelwhy
