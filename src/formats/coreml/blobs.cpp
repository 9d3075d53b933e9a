// A weight file, as MILBlob/Blob/StorageFormat.hpp of coremltools defines it. It is little-endian,
// and each part starts at a multiple of 64 bytes.
//
//   header   u32 count of blobs, u32 version 2
//   record   u32 0xDEADBEEF, u32 type, u64 size in bytes, u64 offset of the data, u64 padding bits
//   data     then the next record
//
// An offset in a program points at a record. Before iOS 18 the padding bits may hold garbage.

#include "formats/coreml/blobs.h"

#include <map>

#include "base/error.h"

namespace modelwhy::coreml {
namespace {

constexpr uint32_t kSentinel = 0xDEADBEEF;
constexpr uint32_t kVersion = 2;
constexpr uint32_t kLastTypeBefore18 = 4;

Bytes record_of(uint32_t first, uint32_t second, std::vector<uint64_t> rest) {
  rest.insert(rest.begin(), first | uint64_t{second} << 32U);
  rest.resize(kBlobRecordBytes / sizeof(uint64_t));
  return Bytes::of(std::move(rest));
}

}  // namespace

std::string weight_path(const std::string& file_name) {
  return file_name.substr(file_name.starts_with(kModelPath) ? kModelPath.size() : 0);
}

bool is_weight_file(const Bytes& file) {
  return file.size() >= 2 * kBlobRecordBytes &&
         file.read<uint32_t>(kBlobRecordBytes, "") == kSentinel;
}

Blob blob_at(const Bytes& file, uint64_t offset) {
  const Bytes record = file.slice(offset, kBlobRecordBytes, "a record");
  if (record.read<uint32_t>(0, "") != kSentinel) fail("no record at {}", offset);
  const auto type = record.read<uint32_t>(4, "");
  const bool is_packed = type >= 8 && type <= 13;
  return {type, is_packed ? record.read<uint64_t>(24, "") : 0,
          file.slice(record.read<uint64_t>(16, ""), record.read<uint64_t>(8, ""), "data")};
}

std::optional<Blob> blob_of(const Value& constant, int ios_version) {
  constexpr int64_t kLeastElements = 10;
  static const std::map<DType, uint32_t> types = {
      {DType::F16, 1}, {DType::F32, 2}, {DType::U8, 3},   {DType::I8, 4},  {DType::I16, 6},
      {DType::U16, 7}, {DType::I4, 8},  {DType::U1, 9},   {DType::U2, 10}, {DType::U4, 11},
      {DType::U3, 12}, {DType::U6, 13}, {DType::I32, 14}, {DType::U32, 15}};
  const auto type = types.find(constant.dtype);
  if (!constant.is_tensor() || constant.elements() < kLeastElements || type == types.end() ||
      (type->second > kLastTypeBefore18 && ios_version < 18) ||
      static_cast<int64_t>(constant.data.size()) != constant.bytes())
    return std::nullopt;
  const uint64_t padding = 8 * constant.bytes() - constant.elements() * bits_of(constant.dtype);
  return Blob{type->second, padding, constant.data};
}

uint64_t BlobWriter::add(const Blob& blob) {
  const uint64_t offset = align_up(end_, kBlobRecordBytes);
  const uint64_t start = offset + kBlobRecordBytes;
  pieces_.insert(
      pieces_.end(),
      {Bytes::of(std::vector<uint8_t>(offset - end_)),
       record_of(kSentinel, blob.type, {blob.data.size(), start, blob.padding_bits}), blob.data});
  end_ = start + blob.data.size();
  ++count_;
  return offset;
}

std::vector<Bytes> BlobWriter::pieces() const {
  std::vector<Bytes> all = {record_of(count_, kVersion, {})};
  all.insert(all.end(), pieces_.begin(), pieces_.end());
  return all;
}

}  // namespace modelwhy::coreml
