#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor_type.h"

namespace modelwhy {

// The size that a report is for, where a method's inputs can have several.
struct InputSize {
  enum class Source : uint8_t {
    Given,    // by --shape or --inputs
    Largest,  // ExecuTorch's default
    Default,  // Core ML's
    Unknown,  // a recording does not say
    Assumed,  // in place of a default that is only the lower bound of a range
  };

  struct Input {
    std::string name;  // as --shape takes it: a name, or else the position
    Ints shape;        // empty if it is not known
    Ints bounds;       // negative where there is none
    size_t position = 0;
  };

  Source source = Source::Largest;
  std::vector<Input> inputs;  // only the flexible ones
  size_t ops_at_bounds = 0;   // those whose sizes could not be worked out
};

// "given", "largest", "default" or "unknown"
std::string_view name_of(InputSize::Source source);

// The header's line on the size.
std::string sentence_on(const InputSize& size);

}  // namespace modelwhy
