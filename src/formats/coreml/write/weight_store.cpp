#include "formats/coreml/write/weight_store.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "formats/coreml/read/weight_files.h"

namespace modelwhy::coreml {
namespace {

std::string fault_of(const Folder& folder, const std::string& path) {
  try {
    if (!folder.has(path)) return "is missing";
    return stand_in_for_weights(folder, path).value_or("is cut off or damaged");
  } catch (const Error&) {
    return "lies outside the package";
  }
}

}  // namespace

WeightStore::WeightStore(const Folder& folder, const std::vector<BlobPlace>& used,
                         bool has_other_users)
    : first_used_(used.begin(), used.end()) {
  // A file that goes by a second name would be laid out twice.
  has_other_users |= std::ranges::any_of(first_used_, [](const BlobPlace& place) {
    const auto plain = std::filesystem::path(weight_path(place.file_name)).lexically_normal();
    return place.file_name != std::string(kModelPath) + plain.string();
  });
  std::map<std::string, Bytes> files;
  std::map<std::string, uint64_t> claimed;
  for (const BlobPlace& place : first_used_) {
    const std::string path = weight_path(place.file_name);
    if (has_other_users) fixed_.insert(place.file_name);
    try {
      if (!files.contains(path)) files[path] = folder.read(path);
      const Blob blob = blob_at(files[path], place.offset);
      // Blobs that overlap would make a small file into a huge one.
      if ((claimed[place.file_name] += blob.data.size()) > files[path].size()) fail("overlap");
      blobs_[place] = blob;
    } catch (const Error&) {
      fail("the weight file {} {}", path, fault_of(folder, path));
    }
  }
  // New blobs join the usual file, unless that holds what must not move.
  for (int number = 0; file_for_new_.empty(); ++number) {
    const std::string path =
        fmt::format("weights/weight{}.bin", number > 0 ? std::to_string(number) : "");
    const std::string name = std::string(kModelPath) + path;
    if (!fixed_.contains(name) && !(has_other_users && folder.has(path))) file_for_new_ = name;
  }
}

const Blob* WeightStore::find(const BlobPlace& place) const {
  const auto found = blobs_.find(place);
  return found == blobs_.end() ? nullptr : &found->second;
}

BlobPlace WeightStore::add(Blob blob) {
  constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 62U;
  BlobPlace place{file_for_new_, kBeyondAnyFile + blobs_.size()};
  blobs_[place] = std::move(blob);
  return place;
}

size_t WeightStore::eliminate_common_subexpressions(std::vector<BlobPlace>& used) const {
  constexpr size_t kLeastBytes = 1024;  // equal biases are no reason for a new file
  std::map<std::tuple<size_t, uint32_t, uint64_t, std::string_view>, BlobPlace> firsts;
  std::set<BlobPlace> spared;
  for (BlobPlace& place : used) {
    if (fixed_.contains(place.file_name)) continue;
    const auto& [type, padding_bits, data] = blobs_.at(place);
    if (data.size() < kLeastBytes) continue;
    const BlobPlace& first =
        firsts.try_emplace({data.size(), type, padding_bits, data.text()}, place).first->second;
    if (first != place) spared.insert(place);
    place = first;
  }
  return spared.size();
}

std::map<std::string, std::vector<Bytes>> WeightStore::lay_out(std::vector<BlobPlace>& used) const {
  std::vector<BlobPlace> changes;
  std::ranges::set_symmetric_difference(first_used_, std::set(used.begin(), used.end()),
                                        std::back_inserter(changes));
  std::map<std::string, BlobWriter> writers;
  for (const BlobPlace& place : changes) {
    if (!fixed_.contains(place.file_name)) writers[place.file_name];
  }
  std::map<BlobPlace, uint64_t> offsets;
  for (BlobPlace& place : used) {
    const auto writer = writers.find(place.file_name);
    if (writer == writers.end()) continue;
    if (!offsets.contains(place)) offsets[place] = writer->second.add(blobs_.at(place));
    place.offset = offsets[place];
  }
  std::map<std::string, std::vector<Bytes>> files;
  for (const auto& [name, writer] : writers) files[weight_path(name)] = writer.pieces();
  return files;
}

}  // namespace modelwhy::coreml
