#pragma once

#include <vector>

#include "formats/executorch/segments.h"
#include "ir/graph.h"
#include "program_generated.h"

namespace modelwhy::executorch {

// What the methods of one file share while it is written.
struct ProgramParts {
  flatbuffers::FlatBufferBuilder builder;
  TensorSegment constants;
  TensorSegment initial_states;
  std::vector<std::pair<Bytes, bool>> payloads;  // each with whether it is an XNNPACK blob

  // Payloads follow the two tensor segments.
  static constexpr uint32_t kFirstPayloadSegment = 2;
};

// Plans the memory of a graph whose delegate calls are formed, and writes it as a method.
flatbuffers::Offset<executorch_flatbuffer::ExecutionPlan> write_method(const Graph& graph,
                                                                       ProgramParts& parts);

}  // namespace modelwhy::executorch
