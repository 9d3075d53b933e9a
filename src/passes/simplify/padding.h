#pragma once

#include <optional>

#include "rewrite/facts/demand.h"

// Finding the work that a method spends on padded positions, which a mask hides from its outputs.
namespace modelwhy::passes {

// A small tensor that says, on each call, which positions along one of its axes matter.
struct Gate {
  ValueId mask = kNoValue;
  size_t axis = 0;
  bool is_added =
      false;  // to scores, and hides what is far below its row's largest. Else zeros hide
  ValueId floor = kNoValue;  // that the masked scores of each row are raised to, if any

  auto operator<=>(const Gate&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct Padding {
  int64_t length = 0;  // that the file was exported at
  std::set<Gate> gates;
  Hidden hidden;
  Demand demand;
  double share = 0;  // of the method's arithmetic that would follow the real length
};

// Of a method that is made of nodes. Nothing unless that is much of its work.
std::optional<Padding> find_padding(const Graph& graph, const Dataflow& flow,
                                    bool may_zero_outputs);

}  // namespace modelwhy::passes
