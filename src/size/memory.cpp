#include "size/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "backends/backends.h"
#include "backends/vulkan/memory.h"
#include "backends/vulkan/nodes.h"
#include "base/text.h"
#include "ir/ops/nodes.h"
#include "size/delegates.h"
#include "size/liveness.h"
#include "size/weights.h"

namespace modelwhy::size {
namespace {

void add_part(Memory& memory, std::string name, int64_t bytes, Basis basis = Basis::Predicted,
              bool is_shared = false) {
  if (bytes <= 0) return;
  const auto smaller =
      std::ranges::upper_bound(memory.parts, bytes, std::greater(), &MemoryPart::bytes);
  memory.parts.insert(smaller, {std::move(name), bytes, basis, is_shared});
}

void add_shared_part(Memory& memory, std::string name, int64_t bytes) {
  add_part(memory, std::move(name), bytes, Basis::Predicted, true);
}

// `rows` gives each op's position in Memory::live.
void describe_peak(Memory& memory, const Graph& graph, const Liveness& liveness,
                   const std::vector<size_t>& rows) {
  const Dataflow flow(graph);
  for (const Lifetime& life : liveness.tensors)
    memory.state_bytes += graph[life.owner].storage == Storage::State ? life.bytes : 0;
  if (memory.live.empty()) return;
  memory.live_peak_bytes = liveness.peak_bytes();
  memory.peak_op = std::min(rows[liveness.peak_op()], memory.live.size() - 1);
  for (const Lifetime& life : liveness.at_peak()) {
    const Value& value = graph[life.owner];
    const OpId maker = flow.producer(life.owner);
    const char* origin = value.storage == Storage::State ? "state" : "input";
    memory.peak_tensors.push_back(
        {value.describe(),
         maker == kNoOp ? origin : fmt::format("#{} {}", rows[maker], graph.ops[maker].type),
         value.name, life.bytes});
  }
}

// The constants that stay as they are stored. All methods share one segment of them, which loads
// with the program; those that have a key load with their method.
int64_t unpacked_bytes(const Model& model, const Graph& method) {
  std::map<std::pair<const uint8_t*, std::string>, int64_t> weights;
  for (const Graph& graph : model.methods) {
    const Dataflow flow(graph);
    for (const Op& op : graph.ops) {
      for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
        const Value& value = graph[flow.root(op.inputs[slot])];
        const bool is_loaded = value.key.empty() ? value.is_constant() : &graph == &method;
        if (!is_loaded || value.storage == Storage::State) continue;
        if (op.is_xnnpack() && executorch::is_packed_at_load(graph, op, slot)) continue;
        if (vulkan::is_in_call(op) && value.marks.inside_delegate)
          continue;  // freed once on the GPU
        weights[{value.data.data(), value.key}] = value.bytes();
      }
    }
  }
  int64_t total = 0;
  for (const auto& [place, bytes] : weights) total += bytes;
  return total;
}

int64_t unplanned_bytes(const Graph& method) {
  const Dataflow flow(method);
  std::set<ValueId> owners;
  for (const auto* side : {&method.inputs, &method.outputs}) {
    for (const ValueId id : *side) owners.insert(flow.root(id));
  }
  int64_t total = 0;
  for (const ValueId id : owners) total += method[id].memory.planned ? 0 : method[id].bytes();
  return total;
}

// Compressed weights count as stored.
void add_coreml_weights(Memory& memory, const coreml::Program& program) {
  std::set<ValueId> read;
  for (size_t id = 0; id < program.graph.ops.size(); ++id) {
    const std::vector<ValueId>& inputs = program.graph.ops[id].inputs;
    if (program.stage_of(id) != nullptr) read.insert(inputs.begin(), inputs.end());
  }
  int64_t stored = 0;
  int64_t expanded = 0;
  size_t unsized = 0;
  for (const ValueId id : read) {
    const Value& value = program.graph[id];
    if (value.is_constant()) stored += value.bytes();
    if (value.marks.expanded) expanded += value.bytes();
    if (value.is_tensor() && !value.sizing.sized) ++unsized;
  }
  add_part(memory, "Core ML weights", stored);
  memory.remarks.emplace_back(
      "Core ML plans its memory on the device, after fusing ops; these figures follow the graph "
      "as it is written.");
  if (expanded > 0) {
    memory.remarks.push_back(
        fmt::format("Compressed weights take {} on a device that expands them as it loads.",
                    format_bytes(static_cast<double>(expanded))));
  }
  if (unsized > 0) {
    memory.remarks.push_back(
        fmt::format("The count leaves out {} of unknown size.", count_of(unsized, "tensor")));
  }
}

// Returns, for each op of the method, its first row.
std::vector<size_t> add_points(Memory& memory, const Graph& method, const MethodLiveness& liveness,
                               const coreml::Program* program) {
  std::map<int32_t, std::vector<LivePoint>> opened;  // by instruction
  if (program != nullptr) {
    const Liveness inner = liveness_of_program(program->graph);
    // Its graph also holds ExecuTorch's tensors, which are numbered first.
    std::vector<int64_t> own = inner.bytes;
    for (const Lifetime& life : inner.tensors) {
      if (life.owner >= std::ssize(method.values)) continue;
      for (OpId id = life.first; id <= life.last; ++id) own[id] -= life.bytes;
    }
    for (size_t id = 0; id < own.size(); ++id) {
      const Op& op = program->graph.ops[id];
      if (program->stage_of(id) != nullptr) opened[op.instruction].push_back({op.type, 0, own[id]});
    }
  }
  std::vector<size_t> rows;
  for (size_t id = 0; id < method.ops.size(); ++id) {
    const Op& op = method.ops[id];
    rows.push_back(memory.live.size());
    if (op.instruction < 0 || (program != nullptr && op.kind == Kind::View)) continue;
    std::vector<LivePoint> points = {{op.type, 0, liveness.workspace.bytes[id]}};
    if (opened.contains(op.instruction)) points = opened.at(op.instruction);
    for (LivePoint& point : points) {
      point.bytes = liveness.planned.bytes[id];
      if (opened.contains(op.instruction))
        memory.workspace_bytes = std::max(memory.workspace_bytes, point.delegate_bytes);
      memory.live.push_back(std::move(point));
    }
  }
  return rows;
}

void remark_on_closed_delegates(Memory& memory, const Graph& method) {
  std::set<std::string> backends;
  for (const Op& op : method.ops) {
    if (op.kind == Kind::Delegate && op.backend != "CoreMLBackend") backends.insert(op.backend);
  }
  for (const std::string& backend : backends)
    memory.remarks.push_back(
        fmt::format("What {} allocates is not counted.", backend_name(backend)));
}

}  // namespace

int64_t Memory::working_bytes() const {
  return planned_bytes.value_or(0) + workspace_bytes + table_bytes + passing_bytes;
}

int64_t Memory::total_bytes() const {
  int64_t total = 0;
  for (const MemoryPart& part : parts) total += part.bytes;
  return total;
}

Memory memory_of_method(const Model& model, const Graph& method, const coreml::Program* program) {
  const Packing packing = packing_of({&method});
  Memory memory{.packed_bytes = packing.bytes, .packed_once_bytes = packing.once_bytes};
  const MethodLiveness liveness = liveness_of_method(method);
  describe_peak(memory, method, liveness.planned, add_points(memory, method, liveness, program));
  int64_t planned = 0;
  for (size_t arena = 1; arena < method.arena_bytes.size(); ++arena)
    planned += element_count({method.arena_bytes[arena]});
  memory.planned_bytes = planned;
  add_part(memory, "planned arenas", planned, Basis::Planned);
  memory.stored_bytes = unpacked_bytes(model, method);
  add_shared_part(memory, "weights as stored", memory.stored_bytes);
  add_part(memory, "packed weights", memory.packed_bytes);
  const DelegateMemory delegates = delegate_memory_of(method, liveness.workspace);
  memory.workspace_bytes = std::max(memory.workspace_bytes, delegates.workspace_bytes);
  memory.table_bytes = delegates.table_bytes;
  memory.passing_bytes = delegates.growing_bytes + delegates.loading_bytes;
  add_shared_part(memory, "weights being packed, at load", delegates.loading_bytes);
  add_part(memory, "convolutions' pointer tables", delegates.table_bytes);
  add_shared_part(memory, "delegate workspace", memory.workspace_bytes);
  add_shared_part(memory, "the workspace before it grows", delegates.growing_bytes);
  add_shared_part(memory, "freed weights that the allocator keeps", delegates.freed_bytes);
  add_part(memory, "kernels' code and records", delegates.record_bytes);
  add_part(memory, "unplanned inputs and outputs", unplanned_bytes(method));
  const vulkan::GpuMemory gpu = vulkan::gpu_memory_of(method);
  add_part(memory, "weights on the GPU", gpu.weight_bytes);
  add_part(memory, "tensors on the GPU", gpu.tensor_bytes);
  add_part(memory, "staging buffers of the GPU", gpu.staging_bytes);
  if (program != nullptr) add_coreml_weights(memory, *program);
  remark_on_closed_delegates(memory, method);
  return memory;
}

std::vector<MemoryPart> parts_of_all_methods(const Model& model) {
  std::map<std::string, int64_t> by_name;
  for (const Graph& method : model.methods) {
    const Memory memory = memory_of_method(model, method, nullptr);
    for (const MemoryPart& part : memory.parts) {
      int64_t& bytes = by_name[part.name];
      bytes = part.is_shared ? std::max(bytes, part.bytes) : bytes + part.bytes;
    }
  }
  Memory all;
  for (const auto& [name, bytes] : by_name) add_part(all, name, bytes);
  return all.parts;
}

int64_t peak_of_all_methods(const Model& model) {
  int64_t total = 0;
  for (const MemoryPart& part : parts_of_all_methods(model)) total += part.bytes;
  return total;
}

bool is_notably_less(int64_t peak_bytes, int64_t old_peak_bytes) {
  constexpr int64_t kLeastBytesSaved = 8'000'000;
  constexpr int64_t kLeastShareSaved = 5;  // one part in so many
  return old_peak_bytes - peak_bytes >=
         std::max(kLeastBytesSaved, old_peak_bytes / kLeastShareSaved);
}

// One in Python gets a copy of each result, and may hold one while the next is made.
int64_t caller_bytes(const Model& model) {
  constexpr int64_t kBindingBytes = 3'000'000;  // as measured beside the bundled runner
  int64_t results = 0;
  for (const Graph& method : model.methods) {
    for (const ValueId output : method.outputs) results += method[output].bytes();
  }
  return 2 * results + kBindingBytes;
}

Memory memory_of_program(const coreml::Program& program) {
  const Graph& graph = program.graph;
  const Liveness liveness = liveness_of_program(graph);
  Memory memory;
  std::vector<size_t> rows;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    rows.push_back(id);
    memory.live.push_back({graph.ops[id].type, liveness.bytes[id]});
  }
  describe_peak(memory, graph, liveness, rows);
  add_part(memory, "live tensors", memory.live_peak_bytes);
  add_coreml_weights(memory, program);
  return memory;
}

}  // namespace modelwhy::size
