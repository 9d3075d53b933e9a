#include "executorch/scalar_types.h"

#include <utility>

#include "base/error.h"
#include "scalar_type_generated.h"

namespace modelwhy::executorch {
namespace {

using Scalar = executorch_flatbuffer::ScalarType;

constexpr std::pair<Scalar, DType> kTypes[] = {
    {Scalar::BYTE, DType::U8},
    {Scalar::CHAR, DType::I8},
    {Scalar::SHORT, DType::I16},
    {Scalar::INT, DType::I32},
    {Scalar::LONG, DType::I64},
    {Scalar::HALF, DType::F16},
    {Scalar::FLOAT, DType::F32},
    {Scalar::DOUBLE, DType::F64},
    {Scalar::BOOL, DType::Bool},
    {Scalar::QINT8, DType::QI8},
    {Scalar::QUINT8, DType::QU8},
    {Scalar::QINT32, DType::QI32},
    {Scalar::BFLOAT16, DType::BF16},
    {Scalar::QUINT4X2, DType::QU4x2},
    {Scalar::QUINT2X4, DType::QU2x4},
    {Scalar::BITS16, DType::Bits16},
    {Scalar::FLOAT8E5M2, DType::F8E5M2},
    {Scalar::FLOAT8E4M3FN, DType::F8E4M3FN},
    {Scalar::FLOAT8E5M2FNUZ, DType::F8E5M2FNUZ},
    {Scalar::FLOAT8E4M3FNUZ, DType::F8E4M3FNUZ},
    {Scalar::UINT16, DType::U16},
    {Scalar::UINT32, DType::U32},
    {Scalar::UINT64, DType::U64},
};

}  // namespace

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
