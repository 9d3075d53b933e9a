#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/runner.h"

namespace modelwhy {

class Reference;

struct Tolerances {
  std::optional<double> tolerance;  // in place of the default limits
  bool allow_padding = false;
  bool is_lossy = false;  // so that samples judge its numbers, and these calls only its shapes
};

struct Verdict {
  std::string fault;  // empty if the results agree

  // Of the calls that are not edges.
  double max_error = 0;
  double tolerance = 0;
  // Where the two differ by more than the limit: how far the old file is from the result in double
  // precision, or, if that cannot be had, how far its own rounding moves it.
  double old_error = 0;
  double noise = 0;
};

// Judges what the new file returned for the first calls of the reference, or for all of them.
Verdict judge(Reference& reference, const std::vector<Values>& results, const Tolerances& limits);

// "call 7 (all zeros)", or "call 3 (f32[1,8])" at other sizes than the first.
std::string name_of_call(const Reference& reference, size_t call);

}  // namespace modelwhy
