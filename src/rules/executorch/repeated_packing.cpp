#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "formats/executorch/schedule.h"
#include "formats/executorch/views.h"
#include "ir/ops/nodes.h"
#include "rules/executorch/rule.h"
#include "size/weights.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr int64_t kLeastRepackedBytes = 256'000;
constexpr int64_t kMediumRepackedBytes = 32'000'000;

constexpr Remedy kWeightCache{
    "Turn the weight cache on: build the runtime with "
    "`-DEXECUTORCH_XNNPACK_ENABLE_WEIGHT_CACHE=ON`, or set XNNPACK's option `weight_cache_enabled` "
    "before the load."};
constexpr Remedy kAllStepsAtOnce{
    "Apply a layer to all steps at once where they do not depend on each other."};

// The nodes that would be loaded once `graph` is written. Calls with the same nodes and weights
// become one delegate.
std::vector<Op> loaded_nodes(Graph& graph) {
  executorch::float_reshapes(graph);
  std::set<std::string> calls;
  std::vector<Op> loaded;
  for (const executorch::Stage& stage : executorch::schedule(graph, Dataflow(graph))) {
    std::string call;
    std::vector<Op> nodes;
    for (const OpId id : stage.ops) {
      const Op& op = graph.ops[id];
      if (!op.is_xnnpack()) continue;
      const bool packs = op.inputs.size() > 1 && executorch::is_packed_at_load(graph, op, 1);
      call += fmt::format("{} {} {};", op.type, packs ? op.inputs[1] : kNoValue,
                          graph[op.outputs.at(0)].describe());
      nodes.emplace_back(op).payload = nullptr;
    }
    if (calls.insert(call).second) loaded.insert(loaded.end(), nodes.begin(), nodes.end());
  }
  return loaded;
}

// Whether `fix` would spare at least three quarters of `repeated` bytes.
bool is_cured(const Context& context, int64_t repeated) {
  const int64_t wanted = repeated - repeated / 4;
  const int64_t before = size::packing_of({&context.graph}).repeated_bytes();
  if (before < wanted || !context.graph.rewrite_obstacle.empty()) return false;
  Graph fixed = context.fixed;
  fixed.ops = loaded_nodes(fixed);
  return before - size::packing_of({&fixed}).repeated_bytes() >= wanted;
}

std::optional<Finding> find_repeated_packing(const Context& context) {
  const Graph& graph = context.graph;
  std::vector<const Graph*> methods = {&graph};
  for (const Graph& method : context.model.methods) {
    if (&method != &graph) methods.push_back(&method);
  }
  const size::Packing packing = size::packing_of(methods);
  const int64_t repeated = packing.repeated_bytes();
  if (repeated < kLeastRepackedBytes || repeated < packing.once_bytes / 4) return {};
  const int64_t own = size::packing_of({&graph}).repeated_bytes();
  const bool spans_methods = own < repeated;
  // It is about the other methods alone.
  if (spans_methods &&
      size::packing_of({methods.begin() + 1, methods.end()}).repeated_bytes() == repeated)
    return {};
  // A prefill and a decode method double the bytes, and are built for runtimes that have the cache.
  const bool is_serious = repeated >= kMediumRepackedBytes && repeated > 2 * packing.once_bytes;
  Finding finding{
      .severity = is_serious ? Severity::Medium : Severity::Low,
      .subject = "weights that XNNPACK packs more than once",
      .message = fmt::format(
          "XNNPACK packs a weight again for each node that uses it{}: {} of weights become {} as "
          "they load, unless the runtime has the weight cache on.",
          spans_methods ? ", in each method" : "",
          format_bytes(static_cast<double>(packing.once_bytes)),
          format_bytes(static_cast<double>(packing.bytes))),
      .ops = packing.repeats[0],
      .fixable = is_cured(context, repeated)};
  advise(finding, kWeightCache);
  if (own > 0) advise(finding, kAllStepsAtOnce);
  return finding;
}

}  // namespace

const FileRule kRepeatedPacking = {
    {"repeated-packing", "ExecuTorch", "XNNPACK packs one weight several times as the model loads.",
     "Each convolution and linear node gets its own copy of its weight, laid out for its kernel. "
     "An "
     "unrolled recurrence, or methods that share layers, multiply load time and memory while the "
     "file stays small. The weight cache shares the copies. ExecuTorch's Android and Apple presets "
     "turn it on and a plain CMake build does not; the file cannot show which the app has.",
     "Build the runtime with `-DEXECUTORCH_XNNPACK_ENABLE_WEIGHT_CACHE=ON`. Apply a layer to all "
     "steps at once where they do not depend on each other.",
     "Joins matmuls with one weight where none needs another's result, and makes the equal steps "
     "of a recurrence call one delegate."},
    find_repeated_packing};

}  // namespace modelwhy::executorch_rules
