#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/value.h"

namespace modelwhy::coreml {

constexpr std::string_view kModelPath = "@model_path/";
constexpr uint64_t kBlobRecordBytes = 64;

// One tensor of a weight file.
struct Blob {
  uint32_t type = 0;
  uint64_t padding_bits = 0;  // unused ones in the last byte
  Bytes data;
};

// "@model_path/weights/weight.bin" gives "weights/weight.bin".
std::string weight_path(const std::string& file_name);

// Whether it begins as a weight file does.
bool is_weight_file(const Bytes& file);
Blob blob_at(const Bytes& file, uint64_t offset);
// A constant as a blob, if coremltools would store it as one for this release of iOS.
std::optional<Blob> blob_of(const Value& constant, int ios_version);

class BlobWriter {
 public:
  // Returns the offset by which a program refers to the blob.
  uint64_t add(const Blob& blob);
  std::vector<Bytes> pieces() const;

 private:
  std::vector<Bytes> pieces_;
  uint32_t count_ = 0;
  uint64_t end_ = kBlobRecordBytes;
};

}  // namespace modelwhy::coreml
