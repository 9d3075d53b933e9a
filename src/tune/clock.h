#pragma once

#include <chrono>
#include <span>

#include "device/runner.h"
#include "profile/ratio.h"
#include "tune/trial.h"

namespace modelwhy::tune {

using Deadline = std::chrono::steady_clock::time_point;  // as RunOptions::working_time counts

// Times the forms of each layer in turns with the layer as it is, from the costliest by its
// predicted times down. Those that the deadline cuts off lose their `after_ms`; it returns how many
// kinds of layer that is.
size_t time_trials(std::vector<Trial>& trials, const RunOptions& options, Deadline deadline);

}  // namespace modelwhy::tune
