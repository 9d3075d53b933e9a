#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/coreml/blobs.h"
#include "formats/coreml/read/folder.h"

namespace modelwhy::coreml {

// Where a program finds a blob.
struct BlobPlace {
  std::string file_name;  // "@model_path/weights/weight.bin"
  uint64_t offset = 0;

  auto operator<=>(const BlobPlace&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The weight files of a package while it is edited. A file is written anew only if the blobs in use
// have changed, and then holds no others.
class WeightStore {
 public:
  // `used` is what the protobuf refers to. With `has_other_users`, no blob may move. Fails if
  // a file does not hold its blobs, since no repair of such a model could be loaded.
  WeightStore(const Folder& folder, const std::vector<BlobPlace>& used, bool has_other_users);

  // Null for a place that is not in use.
  const Blob* find(const BlobPlace& place) const;

  // The place is provisional until lay_out().
  BlobPlace add(Blob blob);

  // Points places of equal large blobs at one of them. Returns how many blobs that spares.
  size_t eliminate_common_subexpressions(std::vector<BlobPlace>& used) const;

  // Gives each place its final offset. Returns the files to write, by their path in the folder.
  std::map<std::string, std::vector<Bytes>> lay_out(std::vector<BlobPlace>& used) const;

 private:
  std::map<BlobPlace, Blob> blobs_;
  std::set<BlobPlace> first_used_;
  std::set<std::string> fixed_;  // files that are copied as they are
  std::string file_for_new_;
};

}  // namespace modelwhy::coreml
