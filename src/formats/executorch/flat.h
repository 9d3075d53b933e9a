#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

// Checked access to FlatBuffers. The verifier proves that offsets stay inside the buffer; it does
// not prove that a field is present, or that an index is in range.
namespace modelwhy::executorch {

// Whether two `letters` and two digits, as in "ET12", stand at `offset`.
inline bool has_identifier(const Bytes& bytes, size_t offset, std::string_view letters) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return bytes.has_at(offset, letters) && bytes.size() >= offset + 4 &&
         std::ranges::all_of(bytes.text().substr(offset + 2, 2), is_digit);
}

template <typename Root>
bool is_valid(const Bytes& bytes) {
  constexpr unsigned kMaxDepth = 64;
  constexpr size_t kSmallestTable = 4;
  // The verifier checks each field's alignment from the start, and trusts the start.
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) != 0) return false;
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(bytes.data(), size, kMaxDepth, size / kSmallestTable);
  return verifier.VerifyBuffer<Root>(nullptr);
}

template <typename Root>
const Root& verified_root(const Bytes& bytes, std::string_view what) {
  if (!is_valid<Root>(bytes)) fail("truncated or damaged: {} is not valid", what);
  return *flatbuffers::GetRoot<Root>(bytes.data());
}

template <typename T>
const T& required(const T* field, std::string_view what) {
  if (field == nullptr) fail("damaged: {} is missing", what);
  return *field;
}

template <typename T>
size_t size_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

// The verifier lets a list of 8-byte numbers lie at any multiple of 4.
template <typename T>
auto item_at(const flatbuffers::Vector<T>& list, size_t index) {
  if constexpr (std::is_arithmetic_v<T>) {
    T number{};
    std::memcpy(&number, list.Data() + index * sizeof(T), sizeof(T));
    return number;
  } else {
    return list.Get(index);
  }
}

template <typename T>
auto item_of(const flatbuffers::Vector<T>* list, int64_t index, std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= size_of(list)) {
    fail("damaged: refers to {} {}, but there are {}", what, index, size_of(list));
  }
  return item_at(*list, index);
}

// The items of a list that may be absent.
template <typename T>
auto items_of(const flatbuffers::Vector<T>* list) {
  std::vector<decltype(list->Get(0))> items;
  items.reserve(size_of(list));
  for (size_t i = 0; i < size_of(list); ++i) items.push_back(item_at(*list, i));
  return items;
}

template <typename T>
std::vector<int64_t> ints_of(const flatbuffers::Vector<T>* list) {
  const auto items = items_of(list);
  return {items.begin(), items.end()};
}

// The runtime and our writer both take names as C strings.
inline std::string text_of(const flatbuffers::String* text) {
  std::string result = text == nullptr ? std::string() : text->str();
  if (result.find('\0') != std::string::npos) fail("damaged: a name has a zero byte in it");
  return result;
}

// The part of `whole` that a list of bytes inside it covers.
inline Bytes bytes_of(const flatbuffers::Vector<uint8_t>* list, const Bytes& whole) {
  if (list == nullptr) return {};
  return whole.slice(list->data() - whole.data(), list->size(), "inline data");
}

}  // namespace modelwhy::executorch
