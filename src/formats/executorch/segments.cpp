#include "formats/executorch/segments.h"

#include <algorithm>

#include "formats/executorch/memory_plan.h"

namespace modelwhy::executorch {
namespace {

constexpr uint64_t kTensorAlignment = 16;

}  // namespace

uint32_t TensorSegment::add(const Bytes& data) {
  const auto [entry, is_new] = numbers_.try_emplace(data.text(), offsets_.size());
  if (!is_new) return entry->second;
  offsets_.push_back(align_up(end_, kTensorAlignment));
  tensors_.push_back(data);
  end_ = offsets_.back() + data.size();
  return entry->second;
}

uint64_t TensorSegment::size() const { return tensors_.empty() ? 0 : end_ + kSpareBytes; }

void Segments::pad_to(uint64_t offset) {
  if (offset > end_) pieces_.push_back(Bytes::of(std::vector<uint8_t>(offset - end_)));
  end_ = offset;
}

void Segments::append(const Bytes& data) {
  pieces_.push_back(data);
  end_ += data.size();
}

uint32_t Segments::add(const TensorSegment& segment) {
  const uint64_t start = align_up(end_, kAlignment);
  for (size_t i = 0; i < segment.tensors().size(); ++i) {
    pad_to(start + segment.offsets()[i + 1]);
    placed_.try_emplace(segment.tensors()[i].text(), end_);
    append(segment.tensors()[i]);
  }
  pad_to(start + segment.size());
  ranges_.push_back({start, segment.size()});
  return ranges_.size() - 1;
}

uint32_t Segments::add(const Bytes& data, uint64_t alignment) {
  alignment_ = std::max(alignment_, alignment);
  const auto placed = placed_.find(data.text());
  if (placed != placed_.end() && placed->second % alignment == 0) {
    ranges_.push_back({placed->second, data.size()});
  } else {
    add_apart(data, alignment);
    placed_.try_emplace(data.text(), ranges_.back().offset);
  }
  return ranges_.size() - 1;
}

uint32_t Segments::add_apart(const Bytes& data, uint64_t alignment) {
  alignment_ = std::max(alignment_, alignment);
  pad_to(align_up(end_, std::max(alignment, kAlignment)));
  ranges_.push_back({end_, data.size()});
  append(data);
  return ranges_.size() - 1;
}

}  // namespace modelwhy::executorch
