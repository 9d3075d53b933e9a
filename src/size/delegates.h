#pragma once

#include "size/liveness.h"

// What XNNPACK's delegates hold, from the load of a method to its second call.
namespace modelwhy::size {

// Measured on the benchmark's models, from what their peaks have beyond all other parts.
constexpr int64_t kBytesOfANode = 3'000;

struct DelegateMemory {
  int64_t workspace_bytes = 0;  // which they share
  int64_t table_bytes = 0;      // that they keep
  int64_t record_bytes = 0;     // of their nodes
  int64_t freed_bytes = 0;  // weights that were read and packed, whose memory the allocator keeps
  // What two moments add to all that, once it is there: when the workspace grows, and its old and
  // new blocks both exist; and when a delegate has read its weights and packs them.
  int64_t growing_bytes = 0;
  int64_t loading_bytes = 0;
};

// `method` is as read from a file.
DelegateMemory delegate_memory_of(const Graph& method, const Liveness& workspace);

// Of delegates that read and pack these many bytes in this order: the most that they ever hold
// beyond what they keep.
int64_t loading_excess(const Ints& weight_bytes);

}  // namespace modelwhy::size
