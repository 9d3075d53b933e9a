#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace modelwhy::executorch {

// Tensors laid end to end in one segment, and addressed by number from 1.
class TensorSegment {
 public:
  // Equal bytes are stored once.
  uint32_t add(const Bytes& data);

  const std::vector<uint64_t>& offsets() const { return offsets_; }
  const std::vector<Bytes>& tensors() const { return tensors_; }
  uint64_t size() const;

 private:
  std::vector<uint64_t> offsets_ = {0};
  std::vector<Bytes> tensors_;
  std::map<std::string_view, uint32_t> numbers_;
  uint64_t end_ = 0;
};

// The data that follows the program, gathered as views so that no weight is copied until written.
class Segments {
 public:
  struct Range {
    uint64_t offset;
    uint64_t size;
  };

  // Both return the segment's number. Bytes that are already placed, even as one tensor of a
  // larger segment, are not stored again: the runtime lets segments overlap.
  uint32_t add(const TensorSegment& segment);
  uint32_t add(const Bytes& data, uint64_t alignment);
  // Gives the bytes a place that nothing else gets.
  uint32_t add_apart(const Bytes& data, uint64_t alignment);

  const std::vector<Range>& ranges() const { return ranges_; }
  const std::vector<Bytes>& pieces() const { return pieces_; }
  uint64_t size() const { return end_; }
  uint64_t alignment() const { return alignment_; }

  static constexpr uint64_t kAlignment = 128;  // the exporter's default

 private:
  void pad_to(uint64_t offset);
  void append(const Bytes& data);

  std::vector<Range> ranges_;
  std::vector<Bytes> pieces_;
  std::map<std::string_view, uint64_t> placed_;
  uint64_t end_ = 0;
  uint64_t alignment_ = kAlignment;
};

}  // namespace modelwhy::executorch
