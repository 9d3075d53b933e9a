#pragma once

#include <string>
#include <vector>

#include "formats/coreml/read/survey.h"

namespace CoreML::Specification {
class Model;
}

// What a file may hold that is newer than the schema of coremltools 9.0.
namespace modelwhy::coreml {

constexpr int kNewestIos = 26;

// The release of iOS that brought an op set, or 0 if it is not known.
int ios_version_of(const std::string& opset);

std::string newer_opset_remark(const std::string& opset);
// A sentence each for a newer specification version, and for unknown fields.
std::vector<std::string> newer_schema_remarks(const CoreML::Specification::Model& model,
                                              const UnknownFields& unknown);

}  // namespace modelwhy::coreml
