#pragma once

#include <string>
#include <vector>

#include "run/runner.h"

namespace modelwhy {

// The largest difference, as a share of the largest finite element expected. Infinite if the
// types, the shapes, any integer or any non-finite element differ.
double relative_error(const Value& expected, const Value& actual);

struct OutputCheck {
  size_t calls = 0;
  double max_error = 0;
  std::string place;  // of that error, or why the new program did not run
  size_t outputs = 0;
  std::vector<size_t> blind;  // the outputs that held only NaNs, and so showed nothing
};

// Makes the same calls, in order, of two programs, so that their states are compared too. Calls
// after the first that the old program refuses are left out; if it refuses the first, this fails.
// The last call is `zeros`. Its results may be mere rounding errors, so they need only stay finite.
OutputCheck compare_outputs(const Program& old_program, const Program& new_program,
                            std::vector<Values> calls, const Values& zeros,
                            const RunOptions& options);

}  // namespace modelwhy
