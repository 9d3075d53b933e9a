#include "handed_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>

namespace runner {
namespace {

using executorch::runtime::Error;
using executorch::runtime::FreeableBuffer;
using executorch::runtime::Result;

constexpr std::align_val_t kSegmentAlignment{alignof(std::max_align_t)};

void free_segment(void* /*context*/, void* data, size_t /*size*/) {
  operator delete(data, kSegmentAlignment);
}

void unmap_segment(void* first_page, void* data, size_t size) {
  munmap(first_page, static_cast<char*>(data) - static_cast<char*>(first_page) + size);
}

}  // namespace

HandedFile::~HandedFile() { close(descriptor_); }

bool HandedFile::holds(size_t offset, size_t size) const {
  if (offset <= size_ && size <= size_ - offset) return true;
  std::fprintf(stderr, "%zu bytes at offset %zu lie past the file's end\n", size, offset);
  return false;
}

Result<FreeableBuffer> HandedFile::load(size_t offset, size_t size,
                                        const SegmentInfo& segment) const {
  if (!holds(offset, size)) return Error::InvalidArgument;
  if (size == 0) return FreeableBuffer();
  if (is_mapped_) {
    const size_t lead = offset % getpagesize();
    void* pages = mmap(nullptr, lead + size, PROT_READ, MAP_SHARED, descriptor_,
                       static_cast<off_t>(offset - lead));
    if (pages == MAP_FAILED) return Error::AccessFailed;
    return FreeableBuffer(static_cast<char*>(pages) + lead, size, unmap_segment, pages);
  }
  void* data = operator new(size, kSegmentAlignment, std::nothrow);
  if (data == nullptr) return Error::MemoryAllocationFailed;
  FreeableBuffer buffer(data, size, free_segment);
  if (const Error error = load_into(offset, size, segment, data); error != Error::Ok) return error;
  return buffer;
}

Error HandedFile::load_into(size_t offset, size_t size, const SegmentInfo& /*segment*/,
                            void* buffer) const {
  constexpr size_t kLargestRead = size_t{1} << 30U;
  if (!holds(offset, size)) return Error::InvalidArgument;
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor_, static_cast<char*>(buffer) + done, std::min(size - done, kLargestRead),
              static_cast<off_t>(offset + done));
    if (count == 0 || (count < 0 && errno != EINTR)) return Error::AccessFailed;
    done += std::max<ssize_t>(count, 0);
  }
  return Error::Ok;
}

}  // namespace runner
