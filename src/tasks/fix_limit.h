#pragma once

#include "tasks/fix_verifier.h"
#include "tasks/memory_fit.h"

// Holding a file to --max-memory.
namespace modelwhy {

// The peak of `model` with all its methods loaded and called, at their largest sizes. `methods` are
// those of the last check, and `side` is the model's among them. Where a method cannot run whole
// here, or none was checked, the peak is predicted.
MemoryFit memory_fit_of(const Model& model, const std::vector<Timeable>& methods,
                        MethodFile Timeable::*side, int64_t limit_bytes);

// Says that `least` is the best that can be done for the file at `path`, and what fills it.
[[noreturn]] void refuse_for_memory(const std::string& path, const Model& least,
                                    const MemoryFit& fit);

}  // namespace modelwhy
