// ExecuTorch 0.7 renumbered the fields of a .ptd, and kept its identifier and version. In 0.6:
//
//   the root   0 version, 1 alignment, 2 tensors, 3 segments, 4 named data
//   a tensor   0 name, 1 scalar type, 2 sizes, 3 dim order, 4 segment, 5 offset in that segment
//
// Segments and named data are the tables of today.

#include "executorch/first_ptd.h"

#include "executorch/flat.h"
#include "executorch/scalar_types.h"
#include "flat_tensor_generated.h"

namespace modelwhy::executorch {
namespace {

using flatbuffers::Verifier;
using flatbuffers::voffset_t;

template <typename T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

constexpr voffset_t slot(int field) { return (field + 2) * sizeof(voffset_t); }

struct Tensor : flatbuffers::Table {
  auto name() const { return GetPointer<const flatbuffers::String*>(slot(0)); }
  auto scalar_type() const { return GetField<int8_t>(slot(1), 0); }
  auto sizes() const { return GetPointer<const flatbuffers::Vector<int32_t>*>(slot(2)); }
  auto segment() const { return GetField<uint32_t>(slot(4), 0); }
  auto offset() const { return GetField<uint64_t>(slot(5), 0); }

  bool Verify(Verifier& verifier) const {
    return VerifyTableStart(verifier) && VerifyOffset(verifier, slot(0)) &&
           verifier.VerifyString(name()) && VerifyField<int8_t>(verifier, slot(1), 1) &&
           VerifyOffset(verifier, slot(2)) && verifier.VerifyVector(sizes()) &&
           VerifyField<uint32_t>(verifier, slot(4), 4) &&
           VerifyField<uint64_t>(verifier, slot(5), 8) && verifier.EndTable();
  }
};

struct Root : flatbuffers::Table {
  auto tensors() const { return GetPointer<const Tables<Tensor>*>(slot(2)); }
  auto segments() const {
    return GetPointer<const Tables<flat_tensor_flatbuffer::DataSegment>*>(slot(3));
  }
  auto named_data() const {
    return GetPointer<const Tables<flat_tensor_flatbuffer::NamedData>*>(slot(4));
  }

  bool Verify(Verifier& verifier) const {
    if (!VerifyTableStart(verifier)) return false;
    for (const int field : {2, 3, 4}) {
      if (!VerifyOffsetRequired(verifier, slot(field))) return false;
    }
    const auto verify = [&](const auto* list) {
      return verifier.VerifyVector(list) && verifier.VerifyVectorOfTables(list);
    };
    return verify(tensors()) && verify(segments()) && verify(named_data()) && verifier.EndTable();
  }
};

}  // namespace

std::optional<NamedData> read_first_ptd(const Bytes& file) {
  if (!file.has_at(4, "FT01FH01") || !is_valid<Root>(file)) return {};
  const Root& root = *flatbuffers::GetRoot<Root>(file.data());
  const auto segment = [&](uint32_t index) {
    const auto* entry = item_of(root.segments(), index, "segment");
    return segment_at(file, file.read<uint64_t>(32, "the header"), entry->offset(), entry->size(),
                      index);
  };
  NamedData data;
  for (const Tensor* tensor : items_of(root.tensors())) {
    const std::string name = text_of(tensor->name());
    const int64_t size = byte_count(dtype_from(tensor->scalar_type()), ints_of(tensor->sizes()));
    data.emplace(name, segment(tensor->segment()).slice(tensor->offset(), size, name));
  }
  for (const auto* entry : items_of(root.named_data()))
    data.emplace(text_of(entry->key()), segment(entry->segment_index()));
  return data;
}

}  // namespace modelwhy::executorch
