#pragma once

#include <cstdint>
#include <string_view>

namespace modelwhy::passes {

enum class Phase : uint8_t {
  Simplify,  // less work, on any backend
  Lower,     // a kernel becomes XNNPACK's nodes
  Target,    // a form that XNNPACK or the Neural Engine runs faster
  Choose,    // a form that is faster on some processors, where a plan names it
  Quantize,  // narrower numbers
};

enum class Exactness : uint8_t {
  Exact,
  Rounding,  // last bits may change
  Steps,     // what was quantized already may move by a step
  Lossy,
};

// What a pass of either format says about itself. The manual's table is made from these.
struct PassInfo {
  std::string_view name;
  std::string_view description;  // follows a count
  Phase phase = Phase::Simplify;
  Exactness exactness = Exactness::Exact;
  std::string_view repairs;  // the id of a finding, if there is one
};

}  // namespace modelwhy::passes
