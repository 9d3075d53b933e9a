#include <algorithm>
#include <filesystem>

#include "backends/backends.h"
#include "backends/vulkan/memory.h"
#include "base/text.h"
#include "formats/executorch/release.h"
#include "size/memory.h"
#include "tasks/lineup_steps.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

std::string device_title(const std::string& id) {
  if (id == kXnnpackDevice) return "XNNPACK";
  if (id == kKernelDevice) return "CPU kernels";
  const auto* device = std::ranges::find(coreml::kDevices, id, coreml::id_of);
  return device == coreml::kDevices.end() ? backend_name(id)
                                          : std::string(coreml::title_of(*device));
}

// The first call of a backend that cannot be seen into, if any.
const OpRow* closed_call_in(const Explanation& method) {
  const auto call = std::ranges::find(method.ops.rows, Kind::Delegate, &OpRow::kind);
  return call == method.ops.rows.end() ? nullptr : &*call;
}

// No estimate weighs a closed backend against the rest, so that one is just named.
void find_main_device(LineupRow& row) {
  const Whole<Explanation>& whole = *row.explanation;
  std::map<std::string, double> weights;
  double total = 0;
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    const Explanation& method = whole.methods[i];
    if (whole.costs[i].calls == 0) continue;
    if (const OpRow* call = closed_call_in(method);
        call != nullptr && method.ops.basis != Basis::Measured) {
      row.device = device_title(call->device);
      return;
    }
    for (const OpGroup& group : group_ops(method.ops, "device")) {
      const double weight = group.share * whole.costs[i].share.value_or(1);
      if (group.name != kUnknownDevice) weights[group.name] += weight;
      total += weight;
    }
  }
  const auto most =
      std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
  if (most == weights.end() || most->second <= 0) return;
  row.device = device_title(most->first);
  if (whole.methods.size() == 1 || whole.total_ms) row.device_share = most->second / total;
}

// Each method has its own arenas, packed weights and GPU buffers. The rest is shared, or held by
// one at a time.
int64_t memory_with_all(const Subjects& subjects) {
  int64_t own = 0;
  int64_t shared = 0;
  for (const Subject& subject : subjects.methods) {
    const coreml::Program* program = subject.program ? &*subject.program : nullptr;
    const size::Memory memory = subject.pte
                                    ? size::memory_of_method(*subject.pte, *subject.graph, program)
                                    : size::memory_of_program(*program);
    const vulkan::GpuMemory gpu =
        subject.pte ? vulkan::gpu_memory_of(*subject.graph) : vulkan::GpuMemory();
    const int64_t bytes = memory.packed_bytes + memory.planned_bytes.value_or(0) +
                          gpu.weight_bytes + gpu.tensor_bytes + gpu.staging_bytes;
    own += bytes;
    shared = std::max(shared, memory.total_bytes() - bytes);
  }
  return own + shared;
}

// By specification version, from coremltools. An op set may ask for a later release.
std::string oldest_ios_for(const Subjects& subjects) {
  const std::vector<double> releases = {0, 11, 11.2, 12, 13, 14, 15, 16, 17, 18, 26};
  double oldest = 0;
  for (const Subject& subject : subjects.methods) {
    if (!subject.program) continue;
    const int version = std::max(subject.program->specification_version, 0);
    if (version >= std::ssize(releases)) return fmt::format("after {}", releases.back());
    oldest = std::max(oldest, releases[version]);
    for (const coreml::Stage& stage : subject.program->stages)
      oldest = std::max<double>(oldest, stage.ios_version);
  }
  return oldest == 0 ? "" : fmt::format("{}", oldest);
}

void describe_pte(const Model& model, LineupRow& row) {
  for (const std::string& path : model.data_paths)
    *row.file_bytes += std::filesystem::file_size(path);
  const std::optional<executorch::Release> release = executorch::least_release(model);
  row.executorch = release ? release->name() : "unknown";
  for (const Explanation& method : row.explanation->methods)
    row.has_closed_backend |= closed_call_in(method) != nullptr;
  if (const std::string want = failure_of(model.path, [&] { require_weights(model); });
      !want.empty()) {
    row.lacks_weights = true;
    row.notes.push_back(want);
  }
}

}  // namespace

bool LineupRow::calls_coreml() const {
  return explanation && std::ranges::any_of(explanation->methods, [](const Explanation& method) {
           return method.ops.planning.has_value();
         });
}

std::pair<const Finding*, std::string> LineupRow::worst_finding() const {
  std::pair<const Finding*, std::string> worst;
  if (!explanation) return worst;
  const auto offer = [&](const Finding* finding, const std::string& method, bool may_displace) {
    if (finding == nullptr || finding->severity == Severity::Note) return;
    if (worst.first == nullptr || (may_displace && finding->severity < worst.first->severity))
      worst = {finding, explanation->methods.size() > 1 ? method : ""};
  };
  for (const Explanation& method : explanation->methods)
    offer(largest_cause(method.findings), method.overview.method, false);
  for (const Finding& finding : explanation->findings) offer(&finding, "", true);
  for (const Explanation& method : explanation->methods) {
    for (const Finding& finding : method.findings) offer(&finding, method.overview.method, false);
  }
  return worst;
}

void describe_row(LineupRow& row) {
  find_main_device(row);
  const Overview& overview = row.explanation->overview;
  for (const Explanation& method : row.explanation->methods) {
    std::vector<std::string> lines = method.overview.warnings;
    if (!method.not_run.empty()) lines.push_back(method.not_run);
    for (const std::string& line : lines) {
      if (std::ranges::count(row.notes, line) == 0) row.notes.push_back(line);
    }
  }
  const Subjects subjects = open_subjects(row.options);
  const Subject& main = subjects.methods[0];
  if (!main.pte && !main.program) {
    for (const Explanation& method : row.explanation->methods)
      row.input_sizes[method.overview.method];
    return;
  }
  row.file_bytes = overview.file_bytes;
  row.memory_bytes = memory_with_all(subjects);
  row.ios = oldest_ios_for(subjects);
  if (main.pte) describe_pte(*main.pte, row);
  for (const std::string& remark : overview.remarks) {
    if (!remark.starts_with("The weight file ")) continue;
    row.lacks_weights = true;
    row.notes.push_back(remark.substr(0, remark.find(". ")));
  }
  for (const Subject& subject : subjects.methods) {
    const Graph& graph = subject.pte ? *subject.graph : subject.program->graph;
    Ints& sizes = row.input_sizes[graph.name];
    for (const ValueId input : graph.inputs) sizes.push_back(graph[input].elements());
    std::ranges::sort(sizes);
  }
}

}  // namespace modelwhy
