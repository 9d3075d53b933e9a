#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/coreml/program.h"
#include "profile/profile.h"

namespace modelwhy::size {

struct MemoryPart {
  std::string name;
  int64_t bytes = 0;
  Basis basis = Basis::Predicted;  // Planned where the file itself gives the size
  bool is_shared = false;          // by the methods of a file
};

// What is alive while one op runs. There is one for each row of `ops`, in order.
struct LivePoint {
  std::string type;
  int64_t bytes = 0;           // in the arenas; for a Core ML model, all of it
  int64_t delegate_bytes = 0;  // inside a delegate
};

struct LiveTensor {
  std::string type;    // "f32[1,64,56,56]"
  std::string source;  // "#12 Conv2d", "input" or "state"
  std::string name;
  int64_t bytes = 0;
};

// Resident sets of the process that ran the model.
struct MeasuredMemory {
  int64_t peak_bytes = 0;
  int64_t runtime_bytes = 0;  // before it loaded the model
  bool is_of_device = false;
};

// What one method or function needs at the graph's size. Its arenas are planned for the bounds.
struct Memory {
  std::vector<MemoryPart> parts;         // they do not overlap; largest first
  std::optional<int64_t> planned_bytes;  // of the arenas, which only a .pte has
  int64_t state_bytes = 0;               // part of the live tensors
  int64_t stored_bytes = 0;              // of the weights that are not packed
  int64_t packed_bytes = 0;
  int64_t packed_once_bytes = 0;  // with XNNPACK's weight cache
  int64_t workspace_bytes = 0;
  int64_t table_bytes = 0;
  int64_t passing_bytes = 0;  // the part that is freed again before the second call

  std::vector<LivePoint> live;
  int64_t live_peak_bytes = 0;
  std::optional<size_t> peak_op;         // a position in `live`
  std::vector<LiveTensor> peak_tensors;  // largest first

  std::optional<MeasuredMemory> measured;
  std::vector<std::string> remarks;

  int64_t total_bytes() const;
  // The part that is not weights or code, and so can be traded for time.
  int64_t working_bytes() const;
};

// `program` is the method with its Core ML calls opened, or null if it has none.
Memory memory_of_method(const Model& model, const Graph& method, const coreml::Program* program);
// With all its methods loaded and called. They share their stored weights and the workspace.
std::vector<MemoryPart> parts_of_all_methods(const Model& model);
int64_t peak_of_all_methods(const Model& model);
// Whether so much less is reason enough for a new file.
bool is_notably_less(int64_t peak_bytes, int64_t old_peak_bytes);
// What a caller may need besides.
int64_t caller_bytes(const Model& model);
Memory memory_of_program(const coreml::Program& program);

}  // namespace modelwhy::size
