#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/value.h"
#include "runtime_schema_generated.h"

// What the reader and the writer of XNNPACK blobs share.
//
// A blob is a header, a FlatBuffer, and constants:
//   0  four zero bytes    4  "XH00"           8  u16 header length (30, padded to 32)
//   10 u32 FlatBuffer offset   14 u32 FlatBuffer size   18 u32 constant offset   22 u64 constant
//   size
// Without the magic, the whole blob is the FlatBuffer.
namespace modelwhy::executorch {

namespace xnn = fb_xnnpack;

constexpr uint32_t kNoXnnId = UINT32_MAX;
constexpr uint32_t kXnnInputFlag = 1;
constexpr uint32_t kXnnOutputFlag = 2;

// Every node's table holds only value ids, integers, floats and lists of integers, so one loop over
// the schema's own description serves them all.
struct NodeField {
  enum class Role { Input, Output, Int, Float, Ints };
  std::string_view name;
  Role role;
  flatbuffers::voffset_t slot;
};

std::vector<NodeField> fields_of(xnn::XNodeUnion node);

// Empty for the types that XNNPACK uses only internally.
std::optional<DType> dtype_from(xnn::XNNDatatype datatype);
xnn::XNNDatatype xnn_datatype_of(const Value& value);

}  // namespace modelwhy::executorch
