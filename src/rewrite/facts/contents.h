#pragma once

#include <vector>

#include "ir/dataflow.h"

namespace modelwhy::passes {

// Masks are often filled with the lowest float, and the sum of two such is -inf.
constexpr double kLargestModerate = 1e15;

// What a tensor may hold, on any input for which nothing overflows. The defaults claim nothing.
struct Contents {
  enum class Size : uint8_t {
    Moderate,  // ordinary activations, as any product is taken to give
    Huge,      // also a mask's filler, such as the lowest float
    Infinite,
  };
  // Whether it may hold denormals, which XNNPACK flushes to zero and the kernels do not.
  enum class Tiny : uint8_t {
    Never,
    AsGiven,      // if an input does. Not followed through a layer with weights
    ByUnderflow,  // on ordinary inputs, as behind an exponential
  };

  Size size = Size::Infinite;
  Tiny tiny = Tiny::AsGiven;
  bool nan = true;
  // May be whole numbers, or a simple function of such: no trained weight has been mixed in.
  bool whole = true;
  bool nonnegative = false;
  bool nonzero = false;  // and far above the denormals

  bool is_moderate() const { return size == Size::Moderate; }
  // As opposed to a tensor of which nothing is known.
  bool may_hold_filler() const { return !is_moderate() && !(size == Size::Infinite && nan); }
  bool may_be_tiny() const { return tiny != Tiny::Never; }
};

// By value. Stored weights are not read, and nothing is claimed about them.
std::vector<Contents> find_contents(const Graph& graph, const Dataflow& flow);

// Whether it is a constant of plain numbers that the file holds.
bool can_be_read(const Value& value);

// Whether a constant may hold only such numbers as 3 or 1/16, with which products and sums are
// exact. A large one is judged by samples.
bool has_round_numbers(const Value& constant);

}  // namespace modelwhy::passes
