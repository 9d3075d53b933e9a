#include "formats/coreml/read/weight_files.h"

#include "base/error.h"
#include "base/file_kind.h"
#include "formats/coreml/blobs.h"

namespace modelwhy::coreml {

std::optional<std::string> stand_in_for_weights(const Folder& folder, const std::string& path) {
  constexpr uint64_t kLargestPage = 8U << 20U;  // and real weights need not be unzipped for this
  if (folder.size_of(path).value_or(UINT64_MAX) > kLargestPage) return std::nullopt;
  try {
    const Bytes file = folder.read(path);
    // Weights begin with a count, which may pass for a short signature but has zero bytes.
    if (file.text().substr(0, 8).find('\0') != std::string_view::npos) return std::nullopt;
    return foreign_verdict(file);
  } catch (const Error& error) {
    return error.what();
  }
}

std::optional<std::string> stand_in_remark(const Folder& folder, const std::string& path) {
  const std::optional<std::string> verdict = stand_in_for_weights(folder, path);
  if (!verdict) return std::nullopt;
  return fmt::format("The weight file {} {}.", path, *verdict);
}

void WeightFiles::check(const mil::Literal& literal, uint64_t bytes) {
  const std::string path = weight_path(literal.blob_path.value_or(""));
  const auto [entry, is_new] = files_.try_emplace(path);
  std::optional<uint64_t>& size = entry->second.size;
  if (is_new) {
    size = folder_.size_of(path);
    if (!size && are_expected_) builder_.remark(missing_weights_remark(path));
    if (const auto remark = stand_in_remark(folder_, path)) {
      builder_.remark(*remark);
      size.reset();
    }
  }
  if (size &&
      (literal.blob_offset > *size || kBlobRecordBytes + bytes > *size - literal.blob_offset)) {
    entry->second.is_cut_off = true;
    builder_.remark(
        fmt::format("The weight file {} is too short for this model. Was it cut off?", path));
  }
}

Bytes WeightFiles::contents(const mil::Literal& literal) {
  const std::string path = weight_path(literal.blob_path.value_or(""));
  File& file = files_[path];
  if (!file.size) return {};
  try {
    if (!file.data) file.data = folder_.read(path);
    return blob_at(*file.data, literal.blob_offset).data;
  } catch (const Error&) {
    builder_.remark(fmt::format("The weight file {} is damaged.", path));
    if (!file.data) file.size.reset();  // so that it is not unzipped again for each constant
    return {};
  }
}

Bytes WeightFiles::contents_if_at_hand(const mil::Literal& literal) {
  constexpr uint64_t kMostUnzipped = 16U << 20U;
  const File& file = files_[weight_path(literal.blob_path.value_or(""))];
  const bool is_costly = folder_.is_zipped() && !file.data && file.size > kMostUnzipped;
  return is_costly || file.is_cut_off ? Bytes() : contents(literal);
}

}  // namespace modelwhy::coreml
