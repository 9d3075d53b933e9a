#pragma once

#include <executorch/runtime/core/data_loader.h>

namespace runner {

// An open file. The runtime's own loaders need a path; this one allocates, maps and
// frees as its FileDataLoader and MmapDataLoader do, so that a load costs what it costs an app.
class HandedFile final : public executorch::runtime::DataLoader {
 public:
  // Owns `descriptor`.
  HandedFile(int descriptor, size_t size, bool is_mapped)
      : descriptor_(descriptor), size_(size), is_mapped_(is_mapped) {}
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

  size_t size_;
  bool is_mapped_;
};

}  // namespace runner
