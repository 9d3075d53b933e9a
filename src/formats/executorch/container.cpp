// Both files are a FlatBuffer with a header spliced in after its identifier, then segments.
//
//   offset   .pte                                 .ptd
//   0, 4     root offset, "ET12"                  root offset, "FT01"
//   8, 12    "eh00", u32 header length            "FH01", u32 header length
//   16       u64 program size                     u64 FlatBuffer offset, u64 FlatBuffer size
//   then     u64 segment base                     u64 segment base
//
// A .pte without segments has no header. Segment offsets count from the base.

#include "formats/executorch/container.h"

#include <bit>

#include "flat_tensor_generated.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/unknown_parts.h"
#include "program_generated.h"

namespace modelwhy::executorch {
namespace {

constexpr uint32_t kLongestPteHeader = 32;
constexpr uint32_t kLongestPtdHeader = 40;

// Any table whose second field is a power of two, and which has a fifth.
struct TableOfFive : flatbuffers::Table {
  bool Verify(flatbuffers::Verifier& verifier) const {
    const flatbuffers::voffset_t second = flatbuffers::FieldIndexToOffset(1);
    return VerifyTableStart(verifier) &&
           VerifyField<uint32_t>(verifier, second, sizeof(uint32_t)) &&
           std::has_single_bit(GetField<uint32_t>(second, 0)) &&
           CheckField(flatbuffers::FieldIndexToOffset(4)) && verifier.EndTable();
  }
};

// The digits of an identifier change when older readers must not go on.
void require_format(const Bytes& file, size_t offset, std::string_view known) {
  if (!has_identifier(file, offset, known.substr(0, 2)) || file.has_at(offset, known)) return;
  fail("is from another release of ExecuTorch: its format is {}, and modelwhy reads {}",
       file.text().substr(offset, known.size()), known);
}

template <typename Root>
std::string unknown_in_file(const Bytes& file, uint32_t longest_header, const Root& root,
                            std::string_view name) {
  if (file.has_at(8, "eh00") || file.has_at(8, "FH01")) {
    const auto length = file.read<uint32_t>(12, "the header");
    if (length > longest_header) return fmt::format("a header of {} bytes", length);
  }
  if (root.version() != 0) return fmt::format("version {} of {}", root.version(), name);
  return unknown_part(root, name);
}

}  // namespace

Bytes segment_at(const Bytes& file, uint64_t base, uint64_t offset, uint64_t size, size_t index) {
  if (size == 0) return {};
  const uint64_t start = base + offset < base ? UINT64_MAX : base + offset;
  return file.slice(start, size, fmt::format("segment {}", index));
}

Bytes flatbuffer_of(const Bytes& file) {
  const auto field = [&](uint64_t offset) { return file.read<uint64_t>(offset, "the header"); };
  if (file.has_at(8, "FH01")) return file.slice(0, field(16) + field(24), "the tensor table");
  return file.has_at(8, "eh00") ? file.slice(0, field(16), "the program") : file;
}

Container::Container(Bytes file) : file_(std::move(file)) {
  require_format(file_, 4, "ET12");
  require_format(file_, 8, "eh00");
  const Bytes flatbuffer = flatbuffer_of(file_);
  if (file_.has_at(8, "eh00")) segment_base_ = file_.read<uint64_t>(24, "the header");
  program_ = &verified_root<fb::Program>(flatbuffer, "the program");
  for (uint32_t i = 0; i < size_of(program_->segments()); ++i) segment(i);  // finds truncation
  for (const fb::NamedData* entry : items_of(program_->named_data())) {
    named_data_.emplace(text_of(entry->key()), segment(entry->segment_index()));
  }
}

std::string Container::unknown_part() const {
  return unknown_in_file(file_, kLongestPteHeader, *program_, "Program");
}

Bytes Container::segment(uint32_t index) const {
  const fb::DataSegment* entry = item_of(program_->segments(), index, "segment");
  return segment_at(file_, segment_base_, entry->offset(), entry->size(), index);
}

Bytes Container::subsegment(const fb::SubsegmentOffsets& table, uint32_t index,
                            uint64_t size) const {
  const uint64_t offset = item_of(table.offsets(), index, "constant");
  if (size == 0) return {};
  return segment(table.segment_index()).slice(offset, size, fmt::format("constant {}", index));
}

Bytes Container::constant(uint32_t index, uint64_t size) const {
  const fb::SubsegmentOffsets* table = program_->constant_segment();
  if (table != nullptr && size_of(table->offsets()) > 0) return subsegment(*table, index, size);
  const fb::Buffer* buffer = item_of(program_->constant_buffer(), index, "constant");
  return bytes_of(buffer->storage(), file_).slice(0, size, fmt::format("constant {}", index));
}

Bytes Container::initial_state(uint32_t index, uint64_t size) const {
  // The runtime reads table 0 whichever one the tensor names.
  return subsegment(*item_of(program_->mutable_data_segments(), 0, "state table"), index, size);
}

Bytes Container::payload(const fb::BackendDelegate& delegate) const {
  const auto& reference = required(delegate.processed(), "a delegate's data");
  if (reference.location() == fb::DataLocation::SEGMENT) return segment(reference.index());
  if (reference.location() != fb::DataLocation::INLINE) return {};
  const auto* entry = item_of(program_->backend_delegate_data(), reference.index(), "payload");
  return bytes_of(entry->data(), file_);
}

// Release 0.7 renumbered the fields and kept the identifier. Before, field 1 was the alignment.
bool is_ptd_of_0_6(const Bytes& file) {
  if (!file.has_at(4, "FT01FH01") || is_valid<flat_tensor_flatbuffer::FlatTensor>(file))
    return false;
  return is_valid<TableOfFive>(file);
}

NamedData read_ptd(const Bytes& file) {
  if (file.empty()) fail("is empty");
  require_format(file, 4, "FT01");
  require_format(file, 8, "FH01");
  if (!file.has_at(4, "FT01FH01")) fail("is not an ExecuTorch data file (.ptd)");
  if (is_ptd_of_0_6(file)) return {};
  const auto base = file.read<uint64_t>(32, "the header");
  const auto& table = verified_root<flat_tensor_flatbuffer::FlatTensor>(file, "the tensor table");
  NamedData data;
  for (const auto* entry : items_of(table.named_data())) {
    const uint32_t index = entry->segment_index();
    const auto* segment = item_of(table.segments(), index, "segment");
    data.emplace(text_of(entry->key()),
                 segment_at(file, base, segment->offset(), segment->size(), index));
  }
  return data;
}

std::string unknown_in_ptd(const Bytes& file) {
  return unknown_in_file(file, kLongestPtdHeader,
                         *flat_tensor_flatbuffer::GetFlatTensor(file.data()), "FlatTensor");
}

}  // namespace modelwhy::executorch
