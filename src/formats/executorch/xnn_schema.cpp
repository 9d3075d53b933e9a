#include "formats/executorch/xnn_schema.h"

#include "base/error.h"

namespace modelwhy::executorch {
namespace {

using enum xnn::XNNDatatype;
using enum Quantization::Scheme;

struct Datatype {
  xnn::XNNDatatype theirs;
  DType ours;
  std::optional<Quantization::Scheme> scheme;
};

constexpr Datatype kDatatypes[] = {
    {xnn_datatype_fp32, DType::F32},
    {xnn_datatype_fp16, DType::F16},
    {xnn_datatype_bf16, DType::BF16},
    {xnn_datatype_int32, DType::I32},
    {xnn_datatype_qint8, DType::I8, PerTensor},
    {xnn_datatype_quint8, DType::U8, PerTensor},
    {xnn_datatype_qint32, DType::I32, PerTensor},
    {xnn_datatype_qcint8, DType::I8, PerChannel},
    {xnn_datatype_qcint32, DType::I32, PerChannel},
    {xnn_datatype_qcint4, DType::I4, PerChannel},
    {xnn_datatype_qbint4, DType::I4, PerBlock},
    {xnn_datatype_qdint8, DType::I8, Dynamic},
};

}  // namespace

std::vector<NodeField> fields_of(xnn::XNodeUnion node) {
  const flatbuffers::TypeTable& nodes = *xnn::XNodeUnionTypeTable();
  const flatbuffers::TypeTable& table =
      *nodes.type_refs[nodes.type_codes[static_cast<size_t>(node)].sequence_ref]();
  std::vector<NodeField> fields;
  for (size_t i = 0; i < table.num_elems; ++i) {
    const std::string_view name = table.names[i];
    NodeField::Role role = NodeField::Role::Int;
    if (name.ends_with("_id")) {
      role = name.starts_with("output") ? NodeField::Role::Output : NodeField::Role::Input;
    } else if (table.type_codes[i].is_repeating != 0) {
      role = NodeField::Role::Ints;
    } else if (table.type_codes[i].base_type == flatbuffers::ET_FLOAT) {
      role = NodeField::Role::Float;
    }
    fields.push_back({name, role, flatbuffers::FieldIndexToOffset(i)});
  }
  return fields;
}

std::optional<DType> dtype_from(xnn::XNNDatatype datatype) {
  for (const Datatype& row : kDatatypes) {
    if (row.theirs == datatype) return row.ours;
  }
  return {};
}

xnn::XNNDatatype xnn_datatype_of(const Value& value) {
  for (const Datatype& row : kDatatypes) {
    const bool same_scheme =
        value.quantization ? row.scheme == value.quantization->scheme : !row.scheme;
    if (row.ours == value.dtype && same_scheme) return row.theirs;
  }
  fail("XNNPACK has no type for {}", value.describe());
}

}  // namespace modelwhy::executorch
