#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// An immutable range of bytes that keeps its owner, a mapped file or a buffer, alive. Or a recipe
// for such bytes: a part is then computed when it is read, and the whole when its address is asked
// for.
class Bytes {
 public:
  struct Recipe {
    std::string steps;  // equal steps on equal sources must give equal bytes
    std::vector<Bytes> sources;
    size_t unit = 1;  // the bytes are made so many at a time
    // Gives `count` units from the `first` on.
    std::function<Bytes(std::span<const Bytes> sources, int64_t first, int64_t count)> make;
  };

  Bytes() = default;

  static Bytes map_file(const std::string& path);
  static Bytes copy(const void* data, size_t size);
  static Bytes lazy(size_t size, Recipe recipe);

  template <typename T>
  static Bytes of(std::vector<T> items) {
    auto owner = std::make_shared<std::vector<T>>(std::move(items));
    return {owner, reinterpret_cast<const uint8_t*>(owner->data()), owner->size() * sizeof(T)};
  }

  // The same bytes in memory, which is how to read many of them one by one.
  Bytes made() const;
  // Equal for copies of one object. It computes nothing.
  const void* place() const { return is_lazy() ? owner_.get() : data_; }
  // Whether the contents are equal. It reads and computes as little as will tell.
  bool equals(const Bytes& other) const;

  const uint8_t* data() const { return is_lazy() ? made().data_ : data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }

  // Fails, naming `what`, if the range is not inside these bytes.
  Bytes slice(uint64_t offset, uint64_t size, std::string_view what) const;
  bool has_at(size_t offset, std::string_view magic) const;

  // Little-endian, like every host that ExecuTorch runs on.
  template <typename T>
  T read(uint64_t offset, std::string_view what) const {
    if (offset > size_ || sizeof(T) > size_ - offset) require(offset, sizeof(T), what);
    T value;
    std::memcpy(&value, is_lazy() ? slice(offset, sizeof(T), what).data_ : data_ + offset,
                sizeof(T));
    return value;
  }

 private:
  struct Lazy;

  Bytes(std::shared_ptr<const void> owner, const uint8_t* data, size_t size)
      : owner_(std::move(owner)), data_(data), size_(size) {}
  void require(uint64_t offset, uint64_t size, std::string_view what) const;
  bool is_lazy() const { return data_ == nullptr && size_ > 0; }
  const Lazy& as_lazy() const;

  std::shared_ptr<const void> owner_;
  const uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

// The bytes themselves if they are few, or else a few kB from all over them. It tells weights apart
// in a time that does not depend on their size, but does not prove two equal.
std::string excerpts_of(const Bytes& bytes);

constexpr uint64_t align_up(uint64_t size, uint64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace modelwhy
