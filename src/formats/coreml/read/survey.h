#pragma once

#include <string>

#include "base/bytes.h"
#include "base/limits.h"

namespace google::protobuf {
class Descriptor;
}

namespace modelwhy::coreml {

// A block, branch or pipeline takes up to three levels of messages, and a constant a dozen.
constexpr int kDeepestMessage = 4 * kDeepestNesting;

// Fields, and values of enumerations, that the schema does not have.
struct UnknownFields {
  size_t count = 0;
  std::string first;  // "field 12 of Operation"
};

// Walks a protobuf before it is parsed, since parsing takes up to 100 times its size in memory, and
// fails if it is past a limit. Stops at any damage, which is for the parser to report.
UnknownFields survey(const Bytes& data, const google::protobuf::Descriptor& type);

}  // namespace modelwhy::coreml
