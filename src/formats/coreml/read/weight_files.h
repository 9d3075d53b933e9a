#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/coreml/read/builder.h"
#include "formats/coreml/read/folder.h"
#include "formats/coreml/read/mil.h"

namespace modelwhy::coreml {

// What a failed download left in the place of a weight file: "is a Git LFS pointer; run ...".
std::optional<std::string> stand_in_for_weights(const Folder& folder, const std::string& path);
std::optional<std::string> stand_in_remark(const Folder& folder, const std::string& path);

// Only the few constants that an analysis needs are read, so a weight file costs no memory.
class WeightFiles {
 public:
  WeightFiles(Builder& builder, const Folder& folder, bool are_expected)
      : builder_(builder), folder_(folder), are_expected_(are_expected) {}

  // Remarks on a file that cannot hold this constant.
  void check(const mil::Literal& literal, uint64_t bytes);
  // Of a constant that was checked. Empty if its file does not give it.
  Bytes contents(const mil::Literal& literal);
  // The same for a constant that the analysis can do without: no large file is unzipped for it.
  Bytes contents_if_at_hand(const mil::Literal& literal);

 private:
  struct File {
    std::optional<uint64_t> size;  // none once the file is known to be of no use
    std::optional<Bytes> data;
    bool is_cut_off = false;
  };

  Builder& builder_;
  const Folder& folder_;
  bool are_expected_;
  std::map<std::string, File> files_;
};

}  // namespace modelwhy::coreml
