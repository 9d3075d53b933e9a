#include "formats/executorch/scalar_types.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "scalar_type_generated.h"

namespace modelwhy::executorch {
namespace {

using StoredType = executorch_flatbuffer::ScalarType;

constexpr std::pair<StoredType, DType> kTypes[] = {
    {StoredType::BYTE, DType::U8},
    {StoredType::CHAR, DType::I8},
    {StoredType::SHORT, DType::I16},
    {StoredType::INT, DType::I32},
    {StoredType::LONG, DType::I64},
    {StoredType::HALF, DType::F16},
    {StoredType::FLOAT, DType::F32},
    {StoredType::DOUBLE, DType::F64},
    // The exporter writes these and the runtime reads them, though the schema leaves them out.
    {StoredType{8}, DType::C32},
    {StoredType{9}, DType::C64},
    {StoredType{10}, DType::C128},
    {StoredType::BOOL, DType::Bool},
    {StoredType::QINT8, DType::QI8},
    {StoredType::QUINT8, DType::QU8},
    {StoredType::QINT32, DType::QI32},
    {StoredType::BFLOAT16, DType::BF16},
    {StoredType::QUINT4X2, DType::QU4x2},
    {StoredType::QUINT2X4, DType::QU2x4},
    {StoredType::BITS16, DType::Bits16},
    {StoredType::FLOAT8E5M2, DType::F8E5M2},
    {StoredType::FLOAT8E4M3FN, DType::F8E4M3FN},
    {StoredType::FLOAT8E5M2FNUZ, DType::F8E5M2FNUZ},
    {StoredType::FLOAT8E4M3FNUZ, DType::F8E4M3FNUZ},
    {StoredType::UINT16, DType::U16},
    {StoredType::UINT32, DType::U32},
    {StoredType::UINT64, DType::U64},
};

}  // namespace

bool is_scalar_type(int64_t number) {
  return std::ranges::any_of(kTypes,
                             [&](auto type) { return static_cast<int>(type.first) == number; });
}

DType dtype_from(int scalar_type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (static_cast<int>(theirs) == scalar_type) return ours;
  }
  return DType::U8;
}

int scalar_type_of(DType dtype) {
  for (const auto& [theirs, ours] : kTypes) {
    if (ours == dtype) return static_cast<int>(theirs);
  }
  fail("ExecuTorch has no {} tensors", name_of(dtype));
}

}  // namespace modelwhy::executorch
