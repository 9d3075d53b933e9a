#include "evaluate/estimate.h"

#include <algorithm>

#include "base/error.h"
#include "evaluate/reference.h"
#include "ir/elements.h"

namespace modelwhy::reference {
namespace {

constexpr int64_t kMostElementsEvaluated = 1 << 12;

// Floats are steps of int8, as a weight that was widened is. Integers are 0 or 1.
Bytes made_up(const Value& type, ValueId seed) {
  if (type.dtype == DType::I4 || type.dtype > DType::F64) return {};
  const auto compute = [seed, is_real = is_float(type.dtype)](std::span<const Bytes>, int64_t first,
                                                              int64_t count) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15U;
    constexpr double kStep = 0x1p-10;
    std::vector<double> elements;
    elements.reserve(count);
    for (int64_t i = first; i < first + count; ++i) {
      const uint64_t bits = (i + 1) * (2 * seed + 1) * kGoldenRatio >> 57U;
      elements.push_back(is_real ? static_cast<double>(bits) * kStep
                                 : static_cast<double>(bits % 2));
    }
    return elements;
  };
  return lazy_elements(type.dtype, type.elements(), fmt::format("made up {}", seed), {}, compute);
}

// Leaves only the ops and outputs that no large tensor leads to.
void keep_small(Graph& graph) {
  std::vector<bool> is_large;
  for (const Value& value : graph.values)
    is_large.push_back(value.elements() > kMostElementsEvaluated);
  const auto large = [&](ValueId value) { return static_cast<bool>(is_large[value]); };
  std::erase_if(graph.ops, [&](const Op& op) {
    const bool goes =
        std::ranges::any_of(op.inputs, large) || std::ranges::any_of(op.outputs, large);
    for (const ValueId output : op.outputs) is_large[output] = goes;
    return goes;
  });
  std::erase_if(graph.outputs, large);
}

}  // namespace

std::vector<Value> estimate(Graph graph) {
  const std::vector<ValueId> wanted = graph.outputs;
  keep_small(graph);
  std::map<ValueId, Bytes> known;
  try {
    for (size_t i = 0; const Value& result : evaluate(graph, {}, {})) {
      const ValueId output = graph.outputs[i++];
      known[output] = encode_elements(graph[output].dtype, elements_of(result));
    }
  } catch (const Error&) {  // an op that the evaluator does not know
  }
  std::vector<Value> results;
  for (const ValueId output : wanted) {
    Value& result = results.emplace_back(graph[output]);
    result.data = known.contains(output) ? known.at(output) : made_up(result, output);
  }
  return results;
}

}  // namespace modelwhy::reference
