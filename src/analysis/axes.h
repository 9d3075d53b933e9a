#pragma once

#include <optional>
#include <vector>

#include "ir/ops/views.h"

// How an op couples the positions along one axis of its result. Axes are in memory order.
namespace modelwhy::analysis {

enum class Coupling : uint8_t {
  None,     // a position comes from the same one of its operands
  Window,   // from a range of them
  InOrder,  // from all up to it, as in a running sum
  All,      // from all, as in a softmax. A mask may yet hide some: see passes/simplify/padding.h
  Unknown,
};

struct AxisLink {
  Coupling coupling = Coupling::Unknown;
  // For each operand, the axis that it is. None for an operand that all positions share.
  std::vector<std::optional<size_t>> axes;
  Window window;  // in which a slice has a negative padding
};

AxisLink link_of(const Graph& graph, const Op& op, size_t axis);

// An axis along which an op does the same everywhere, whatever its length. Position y of the result
// reads those of the operands from (y * down + first) / up to (y * down + last) / up, rounded down.
struct Slide {
  std::vector<std::optional<size_t>> axes;  // as in AxisLink
  int64_t up = 1;
  int64_t down = 1;
  int64_t first = 0;
  int64_t last = 0;

  static Slide of(const Window& window, bool is_transposed = false);
};

std::optional<Slide> slide_of(const Graph& graph, const Op& op, size_t axis);

}  // namespace modelwhy::analysis
