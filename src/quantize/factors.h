#pragma once

#include "quantize/channels.h"
#include "quantize/layers.h"

namespace modelwhy::quantize {

// A layer with one node, and what that node read.
struct Reader {
  const Layer* layer = nullptr;
  const Channels* input = nullptr;
};

// A raised channel is clipped earlier by a fixed range, so it keeps room for this many times its
// peak. With none, photographs unlike the samples had twice the error of those like them.
constexpr float kRoomBeyondSamples = 2.5;

struct Factors {
  Vector by_channel;
  double noise = 1;  // that they leave, as a share of that without them
};

// What to multiply the channels of the readers' input by, and to divide their weights by, so that
// rounding both does the least harm. Each is from 1 up to `most`.
Factors best_factors(const std::vector<Reader>& readers, Vector most, int64_t group_size);

}  // namespace modelwhy::quantize
