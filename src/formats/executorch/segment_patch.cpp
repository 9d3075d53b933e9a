// The layout is described in container.cpp.

#include "formats/executorch/segment_patch.h"

#include <algorithm>
#include <utility>

#include "formats/executorch/container.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/segments.h"
#include "program_generated.h"

namespace modelwhy::executorch {
namespace {

constexpr uint64_t kHeaderLengthAt = 12;
constexpr uint64_t kSegmentBaseAt = 24;
constexpr uint64_t kSegmentBytesAt = 32;  // in newer files

struct Segment {
  const fb::DataSegment* entry;
  uint64_t start;  // in the file
  Bytes data;
};

std::vector<Segment> segments_of(const Container& container) {
  const Bytes& file = container.file();
  std::vector<Segment> segments;
  if (!file.has_at(8, "eh00")) return segments;
  const auto base = file.read<uint64_t>(kSegmentBaseAt, "the header");
  for (const fb::DataSegment* entry : items_of(container.program().segments())) {
    const uint64_t start = base + entry->offset();
    const Bytes data = entry->size() == 0 ? Bytes() : file.slice(start, entry->size(), "a segment");
    segments.push_back({entry, start, data});
  }
  std::ranges::stable_sort(segments, {}, &Segment::start);
  return segments;
}

// The file does not say what alignment a segment needs, so those that are kept move by a multiple
// of what they had, up to one of Apple's pages.
int64_t alignment_after(uint64_t place, const std::vector<Segment>& segments,
                        const std::map<std::string_view, Bytes>& replacements) {
  constexpr uint64_t kPage = 16384;
  uint64_t alignment = Segments::kAlignment;
  for (const Segment& segment : segments) {
    const uint64_t start = segment.start | kPage;
    if (segment.start >= place && !segment.data.empty() &&
        !replacements.contains(segment.data.text()))
      alignment = std::max(alignment, start & -start);
  }
  return static_cast<int64_t>(alignment);
}

}  // namespace

bool has_segment(const Bytes& file, const Bytes& data) {
  return std::ranges::any_of(segments_of(Container(file)), [&](const Segment& segment) {
    return segment.data.text() == data.text();
  });
}

std::vector<Bytes> with_segments_replaced(const Bytes& file,
                                          const std::map<std::string_view, Bytes>& replacements) {
  const Container container(file);
  const auto base = file.read<uint64_t>(kSegmentBaseAt, "the header");
  const Bytes old_head = file.slice(0, base, "the program");
  std::vector<uint8_t> head(old_head.data(), old_head.data() + base);
  // A field that is absent is 0: the offset of a first segment, or the size of an empty one.
  const auto set = [&](const Segment& segment, flatbuffers::voffset_t field, uint64_t value) {
    const auto* table = reinterpret_cast<const flatbuffers::Table*>(segment.entry);
    const uint8_t* place = table->GetAddressOf(field);
    if (place == nullptr && value == 0) return;
    if (place == nullptr || place + sizeof(value) > file.data() + base)
      fail("its table of segments is damaged");
    std::memcpy(&head[place - file.data()], &value, sizeof(value));
  };

  std::vector<Bytes> pieces = {Bytes()};
  uint64_t copied = base;    // how much of the old file is accounted for
  uint64_t replaced_at = 0;  // the start of the last segment that was replaced
  int64_t shift = 0;
  int64_t shift_before = 0;  // of that segment
  const std::vector<Segment> segments = segments_of(container);
  for (const Segment& segment : segments) {
    const auto found = replacements.find(segment.data.text());
    const bool is_replaced = found != replacements.end();
    if (is_replaced && segment.start >= copied) {
      const uint64_t end = segment.start + segment.data.size();
      const int64_t growth = found->second.size() - segment.data.size();
      const int64_t step = end == file.size() ? 1 : alignment_after(end, segments, replacements);
      const int64_t padding = (step - growth % step) % step;
      pieces.insert(pieces.end(), {file.slice(copied, segment.start - copied, "a segment"),
                                   found->second, Bytes::of(std::vector<uint8_t>(padding))});
      copied = end;
      replaced_at = segment.start;
      shift_before = std::exchange(shift, shift + growth + padding);
    }
    const bool starts_there = segment.start == replaced_at;
    if (segment.start < copied && !segment.data.empty() && !(is_replaced && starts_there))
      fail("a delegate's data overlaps another segment");
    set(segment, fb::DataSegment::VT_OFFSET,
        segment.entry->offset() + (starts_there ? shift_before : shift));
    if (is_replaced) set(segment, fb::DataSegment::VT_SIZE, found->second.size());
  }
  pieces.push_back(file.slice(copied, file.size() - copied, "a segment"));
  if (8 + file.read<uint32_t>(kHeaderLengthAt, "the header") > kSegmentBytesAt) {
    const uint64_t bytes = old_head.read<uint64_t>(kSegmentBytesAt, "the header") + shift;
    std::memcpy(&head[kSegmentBytesAt], &bytes, sizeof(bytes));
  }
  pieces[0] = Bytes::of(std::move(head));
  return pieces;
}

}  // namespace modelwhy::executorch
