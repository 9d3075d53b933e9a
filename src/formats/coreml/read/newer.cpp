#include "formats/coreml/read/newer.h"

#include <Model.pb.h>

#include <map>

#include "base/text.h"

namespace modelwhy::coreml {

int ios_version_of(const std::string& opset) {
  static const std::map<std::string, int> versions = {
      {"CoreML5", 15}, {"CoreML6", 16}, {"CoreML7", 17}, {"CoreML8", 18}, {"CoreML9", kNewestIos}};
  const auto found = versions.find(opset);
  return found == versions.end() ? 0 : found->second;
}

std::string newer_opset_remark(const std::string& opset) {
  return fmt::format(
      "The op set '{}' is newer than modelwhy knows. Its ops are read as those of iOS {}.", opset,
      kNewestIos);
}

std::vector<std::string> newer_schema_remarks(const CoreML::Specification::Model& model,
                                              const UnknownFields& unknown) {
  constexpr int kNewestSpecification = 10;
  std::vector<std::string> remarks;
  if (model.specificationversion() > kNewestSpecification) {
    remarks.push_back(fmt::format("Specification version {} is newer than modelwhy knows ({}).",
                                  model.specificationversion(), kNewestSpecification));
  }
  if (unknown.count > 0) {
    remarks.push_back(fmt::format("The file has {} newer than modelwhy knows, the first being {}.",
                                  count_of(unknown.count, "field"), unknown.first));
  }
  return remarks;
}

}  // namespace modelwhy::coreml
