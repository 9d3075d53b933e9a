#include "quantize/ranges.h"

#include <algorithm>
#include <set>

#include "evaluate/functions.h"
#include "ir/elements.h"
#include "quantize/classes.h"
#include "quantize/histogram.h"
#include "rewrite/int8_nodes.h"

namespace modelwhy::quantize {
namespace {

// Without a layer's weight and bias.
std::vector<ValueId> tensors_of(const Op& op) {
  std::vector<ValueId> values = as<LayerOp>(op) ? std::vector{op.operand()} : op.inputs;
  values.push_back(op.result());
  return values;
}

// A hardswish gives 0 for all below -3, so its input needs no steps there.
std::function<double(double)> function_after(const Graph& graph, const Dataflow& flow,
                                             ValueId value) {
  const std::span<const OpId> users = flow.consumers(value);
  const auto same = [](double x) { return x; };
  if (users.empty() || users.size() > 2 || flow.is_returned(value)) return same;
  const Op& first = graph.ops[users[0]];
  if (!first.is(Xnn::Hardswish, Xnn::Sigmoid, Xnn::Tanh, Xnn::Gelu, Xnn::ApproxGelu)) return same;
  const reference::Function function = reference::function_of(first.function());
  if (users.size() == 1) return [function](double x) { return function(x, 0); };
  const bool is_gated = graph.ops[users[1]].is(Xnn::Multiply) && flow.has_one_use(first.result()) &&
                        flow.consumers(first.result())[0] == users[1];
  if (!is_gated) return same;
  return [function](double x) { return x * function(x, 0); };
}

std::optional<Bounds> range_of_scalar(const Value& constant) {
  const double number = element_at(constant.dtype, constant.data, 0);
  if (!std::isnormal(static_cast<float>(number))) return {};
  return Bounds{std::min(number, 0.0), std::max(number, 0.0)};
}

}  // namespace

Ranges calibrate_ranges(const Graph& graph, const Dataflow& flow, const OpSet& ops,
                        const Scaling& scaling, const Bench& bench) {
  Classes classes(graph);  // of values with the same steps
  std::set<ValueId> values;
  std::set<ValueId> picked;
  for (size_t id = 0; id < ops.size(); ++id) {
    if (!ops[id]) continue;
    const Op& op = graph.ops[id];
    std::ranges::copy(tensors_of(op), std::inserter(values, values.end()));
    if (!passes::only_picks(op)) continue;
    picked.insert(op.result());
    for (const ValueId input : op.inputs) classes.join(input, op.result());
  }
  std::vector<ValueId> taps;
  std::ranges::copy_if(values, std::back_inserter(taps), [&](ValueId value) {
    return !picked.contains(value) && !graph[value].is_constant();
  });
  std::map<ValueId, Histogram> histograms;
  bench.observe(graph, taps, [&](ValueId value, const Value& tensor) {
    const Vector factors = scaling.of(value);
    Matrix numbers = rows_of(tensor, std::max<int64_t>(factors.size(), 1));
    if (factors.size() > 0) numbers.array().rowwise() *= factors;
    histograms[value].add(numbers);
  });

  std::map<ValueId, Bounds> hulls;
  std::set<ValueId> unusable;
  for (const ValueId value : values) {
    if (picked.contains(value)) continue;
    const std::optional<Bounds> range =
        graph[value].is_constant()
            ? range_of_scalar(graph[value])
            : histograms[value].best_range(function_after(graph, flow, value));
    if (!range) {
      unusable.insert(classes.of(value));
      continue;
    }
    Bounds& hull = hulls[classes.of(value)];
    hull = {std::min(hull.low, range->low), std::max(hull.high, range->high)};
  }
  Ranges ranges;
  for (const ValueId value : values) {
    if (!unusable.contains(classes.of(value)))
      ranges[value] = passes::int8_steps_for(hulls.at(classes.of(value)));
  }
  return ranges;
}

bool has_ranges(const Op& op, const Ranges& ranges) {
  std::vector<Quantization> steps;
  for (const ValueId value : tensors_of(op)) {
    if (!ranges.contains(value)) return false;
    steps.push_back(ranges.at(value));
  }
  return as<LayerOp>(op) ||
         passes::takes_steps(op, std::span(steps).first(steps.size() - 1), steps.back());
}

OpSet within_half_range(const Graph& graph, OpSet ops, const Bench& bench) {
  // An eighth of the largest, for other inputs and for the partial sums of a matmul. Far below the
  // least, fp16 has few digits left.
  constexpr float kMost = 8192;
  constexpr float kLeast = 1e-3;
  std::map<ValueId, float> sizes;
  for (size_t id = 0; id < ops.size(); ++id) {
    for (const ValueId value : ops[id] ? tensors_of(graph.ops[id]) : std::vector<ValueId>())
      sizes[value];
  }
  const auto note = [&](ValueId value, const Value& tensor) {
    const Matrix numbers = rows_of(tensor, 1);
    if (numbers.size() > 0)
      sizes[value] =
          numbers.allFinite() ? std::max(sizes[value], numbers.cwiseAbs().maxCoeff()) : INFINITY;
  };
  std::vector<ValueId> taps;
  for (const auto& [value, size] : sizes)
    graph[value].is_constant() ? note(value, graph[value]) : taps.push_back(value);
  bench.observe(graph, taps, note);
  for (size_t id = 0; id < ops.size(); ++id) {
    ops[id] = ops[id] && std::ranges::all_of(tensors_of(graph.ops[id]), [&](ValueId value) {
                return sizes[value] < kMost && (sizes[value] == 0 || sizes[value] > kLeast);
              });
  }
  return ops;
}

}  // namespace modelwhy::quantize
