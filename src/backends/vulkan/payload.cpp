// A payload begins with 4 spare bytes, "VH00", the header's length (2 bytes), the offset and size
// of the graph (4 and 4), and those of the constants (4 and 8). The graph is a FlatBuffer, "VK00".

#include "backends/vulkan/payload.h"

#include <array>

#include "base/limits.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/unknown_parts.h"
#include "schema_generated.h"

namespace modelwhy::vulkan {
namespace {

using vkgraph::VkMemoryLayout;
using vkgraph::VkStorageType;

constexpr uint16_t kHeaderBytes = 30;
constexpr int64_t kMostTensorBytes = int64_t{1} << 40;

DType dtype_of(vkgraph::VkDataType type) {
  constexpr DType kTypes[] = {DType::Bool, DType::U8,  DType::I8,  DType::I32,
                              DType::F16,  DType::F32, DType::F64, DType::I64};
  const auto index = static_cast<size_t>(type);
  if (index >= std::size(kTypes)) fail("damaged: a tensor has no type");
  return kTypes[index];
}

void require_version(const Bytes& part, std::string_view magic) {
  if (part.has_at(4, magic)) return;
  if (executorch::has_identifier(part, 4, magic.substr(0, 2)))
    fail("it has the newer format {}", part.text().substr(4, 4));
  fail("damaged: it lacks the mark {}", magic);
}

// Its name, and which of the last three axes it packs, from the last.
struct Packing {
  std::string_view name;
  std::array<bool, 3> packs{};
};

Packing packing_of(VkMemoryLayout layout) {
  switch (layout) {
    case VkMemoryLayout::TENSOR_WIDTH_PACKED:
      return {"width", {true, false, false}};
    case VkMemoryLayout::TENSOR_HEIGHT_PACKED:
      return {"height", {false, true, false}};
    case VkMemoryLayout::TENSOR_CHANNELS_PACKED:
      return {"channels", {false, false, true}};
    case VkMemoryLayout::PACKED_INT8_4W4C:
      return {"4W4C", {true, false, true}};
    case VkMemoryLayout::PACKED_INT8_4H4W:
      return {"4H4W", {true, true, false}};
    case VkMemoryLayout::PACKED_INT8_4W:
      return {"4W", {true, false, false}};
    case VkMemoryLayout::PACKED_INT8_4C:
      return {"4C", {false, false, true}};
    case VkMemoryLayout::PACKED_INT8_4C1W:
      return {"4C1W", {false, false, true}};
    case VkMemoryLayout::PACKED_INT8_CONV2D:  // the runtime chooses 4W4C or 4C1W
      return {"conv2d", {false, false, true}};
    default:
      return {};
  }
}

}  // namespace

Blob::Blob(const Bytes& payload) {
  require_version(payload, "VH00");
  const auto field = [&](int offset) { return payload.read<uint32_t>(offset, "its header"); };
  if (payload.read<uint16_t>(8, "its header") != kHeaderBytes)
    fail("its header has a length that this version of modelwhy does not know");
  flatbuffer_ = payload.slice(field(10), field(14), "its graph");
  if (const auto size = payload.read<uint64_t>(22, "its header"); size > 0)
    constants_ = payload.slice(field(18), size, "its constants");
  require_version(flatbuffer_, "VK00");
  graph_ = &executorch::verified_root<vkgraph::VkGraph>(flatbuffer_, "its graph");
  if (const std::string part = executorch::unknown_part(*graph_, "VkGraph"); !part.empty())
    fail("it has {}, which this version of modelwhy does not know", part);
}

const vkgraph::VkValue& Blob::value(int64_t id) const {
  const vkgraph::VkValue& found = *executorch::item_of(graph_->values(), id, "value");
  executorch::required(static_cast<const char*>(found.value()), "a value's body");
  return found;
}

Value tensor_type(const vkgraph::VkTensor& tensor) {
  require_within_limit(executorch::size_of(tensor.dims()), kHighestRank, "axes in a tensor");
  Value type{.dtype = dtype_of(tensor.datatype()), .shape = executorch::ints_of(tensor.dims())};
  require_within_limit(type.bytes(), kMostTensorBytes, "bytes in a tensor");
  return type;
}

std::string layout_name(const vkgraph::VkTensor& tensor) {
  const std::string_view packed = packing_of(tensor.memory_layout()).name;
  if (tensor.storage_type() == VkStorageType::DEFAULT_STORAGE || packed.empty()) return "";
  return fmt::format("{}/{}", tensor.storage_type() == VkStorageType::BUFFER ? "buffer" : "texture",
                     packed);
}

int64_t padded_bytes(const vkgraph::VkTensor& tensor) {
  const Value type = tensor_type(tensor);
  const VkMemoryLayout layout = tensor.memory_layout();
  if (type.elements() == 0 || (tensor.storage_type() == VkStorageType::BUFFER &&
                               layout <= VkMemoryLayout::TENSOR_CHANNELS_PACKED))
    return type.bytes();
  const Packing packing = packing_of(layout);
  Ints shape = left_padded(type.shape, std::max(type.rank(), packing.packs.size()), 1);
  for (size_t axis = 0; axis < packing.packs.size(); ++axis) {
    int64_t& size = shape[shape.size() - 1 - axis];
    if (packing.packs.at(axis)) size = static_cast<int64_t>(align_up(size, 4));
  }
  return byte_count(type.dtype, shape);
}

int64_t staging_bytes(const vkgraph::VkTensor& tensor) {
  const bool has_own_type = tensor.staging_datatype() != vkgraph::VkDataType::UNSET;
  return byte_count(dtype_of(has_own_type ? tensor.staging_datatype() : tensor.datatype()),
                    tensor_type(tensor).shape);
}

}  // namespace modelwhy::vulkan
