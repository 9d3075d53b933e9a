#pragma once

#include <executorch/runtime/core/data_loader.h>

#include <memory>

#include "channel.h"

namespace runner {

// A range of an open file. The runtime's own loaders need a path; this one allocates, maps and
// frees as its FileDataLoader and MmapDataLoader do, so that a load costs what it costs an app.
class HandedFile final : public executorch::runtime::DataLoader {
 public:
  // Owns `descriptor`.
  HandedFile(int descriptor, size_t start, size_t size, bool is_mapped)
      : descriptor_(descriptor), start_(start), size_(size), is_mapped_(is_mapped) {}
  ~HandedFile() override;
  HandedFile(const HandedFile&) = delete;
  HandedFile& operator=(const HandedFile&) = delete;

  executorch::runtime::Result<executorch::runtime::FreeableBuffer> load(
      size_t offset, size_t size, const SegmentInfo& segment) const override;
  executorch::runtime::Error load_into(size_t offset, size_t size, const SegmentInfo& segment,
                                       void* buffer) const override;
  executorch::runtime::Result<size_t> size() const override { return size_; }

 private:
  bool holds(size_t offset, size_t size) const;

  int descriptor_;
  size_t start_;
  size_t size_;
  bool is_mapped_;
};

// A nameless file for the models that come as bytes, so that they do not count as memory.
class Spool {
 public:
  // Call it before the sandbox is entered.
  void open();
  std::unique_ptr<HandedFile> take_from(Channel& channel, size_t size, bool is_mapped);
  // Call it when no file that was taken is left.
  void reuse() { end_ = 0; }

 private:
  int descriptor_ = -1;
  size_t end_ = 0;
};

}  // namespace runner
