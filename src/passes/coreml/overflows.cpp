#include "passes/coreml/overflows.h"

#include <algorithm>
#include <cmath>

#include "base/progress.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/node.h"
#include "passes/coreml/whole_function.h"

namespace modelwhy::coreml {

double largest_magnitude(const Value& tensor) {
  if (!tensor.is_tensor() || !is_float(tensor.dtype) || tensor.data.empty()) return 0;
  float largest = 0;
  for (const float number : loaded<float>(tensor))
    largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  return largest;
}

std::vector<Overflow> find_overflows(const Function& function,
                                     const std::vector<std::vector<Value>>& samples) {
  constexpr size_t kMostSamples = 4;
  const Progress progress("Looking for overflows");
  const Graph graph = in_fp32(function.graph);
  std::map<ValueId, double> roots;
  for (const std::vector<Value>& sample :
       std::span(samples).first(std::min(samples.size(), kMostSamples))) {
    std::set<ValueId> large;
    const auto watch = [&](const Op& op, Run& run) {
      for (const ValueId id : op.outputs) {
        const double largest = is_weight(graph[id]) ? 0 : largest_magnitude(run[id]);
        if (largest <= kLargestHalf) continue;
        // A mask's constant, in fp16, may be just within the range.
        const auto is_large = [&](ValueId input) {
          return large.contains(input) ||
                 (graph[input].is_constant() && largest_magnitude(graph[input]) >= kLargestHalf);
        };
        if (std::ranges::none_of(op.inputs, is_large)) roots[id] = std::max(roots[id], largest);
        large.insert(id);
      }
    };
    run_function(graph, with_made_up_inputs(function, inputs_in(function.graph, sample)),
                 Gaps::Fail, watch);
  }
  std::vector<Overflow> overflows;
  overflows.reserve(roots.size());
  for (const auto& [id, largest] : roots) overflows.push_back({graph[id].name, largest});
  return overflows;
}

}  // namespace modelwhy::coreml
