#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cost/executorch_time.h"
#include "cost/slow_paths.h"
#include "ir/ops/views.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

// Predictions are too rough to tell a smaller gain from none.
constexpr double kLeastGain = 1.25;

bool has_static_steps(const Value& value) {
  return value.quantization && value.quantization->scheme == Quantization::Scheme::PerTensor;
}

// The method in fp32, for a prediction. Its conversions are left as they are, and not counted.
double ms_of_float_twin(Graph graph) {
  std::vector<bool> converts;
  converts.reserve(graph.ops.size());
  for (const Op& op : graph.ops)
    converts.push_back(op.kind == Kind::Cast &&
                       (graph[op.operand()].quantization || graph[op.result()].quantization));
  for (Value& value : graph.values) {
    if (value.quantization)
      std::tie(value.dtype, value.quantization) = std::tuple(DType::F32, std::nullopt);
  }
  const OpTimes times = predicted_times(graph);
  double ms = times.total_ms();
  for (size_t id = 0; id < converts.size(); ++id) ms -= converts[id] ? times.op_ms[id] : 0;
  return ms;
}

// By op: a dequantize, the float nodes after it and a quantize of their result.
std::vector<bool> in_float_islands(const Graph& graph, const Dataflow& flow) {
  std::vector<bool> is_widened(graph.values.size());
  std::vector<bool> is_rounded_later(graph.values.size());
  const auto passes_on = [](const Op& op) {
    return op.kind == Kind::View || (op.is_xnnpack() && !as<LayerOp>(op));
  };
  for (const Op& op : graph.ops) {
    if (!passes_on(op) || !is_float(graph[op.result()].dtype) ||
        flow.is_input_independent(op.result()))
      continue;
    is_widened[op.result()] = std::ranges::any_of(op.inputs, [&](ValueId input) {
      return is_widened[input] || has_static_steps(graph[input]);
    });
  }
  std::vector<bool> marked(graph.ops.size());
  for (size_t id = graph.ops.size(); id-- > 0;) {
    const Op& op = graph.ops[id];
    if (!passes_on(op)) continue;
    const bool rounds =
        op.is(Xnn::Convert) && has_static_steps(graph[op.result()]) && is_widened[op.operand()];
    marked[id] = rounds || (is_rounded_later[op.result()] && is_widened[op.result()]);
    for (const ValueId input : op.inputs)
      is_rounded_later[input] = is_rounded_later[input] || marked[id];
  }
  return marked;
}

int64_t bytes_in_float_islands(const Graph& graph) {
  const std::vector<bool> in_island = in_float_islands(graph, Dataflow(graph));
  int64_t bytes = 0;
  for (size_t id = 0; id < in_island.size(); ++id)
    bytes += in_island[id] ? graph[graph.ops[id].result()].bytes() : 0;
  return bytes;
}

std::optional<Finding> find_slow_int8(const Context& context) {
  const Graph& graph = context.at_size;
  const auto is_int8 = [&](const Op& op) {
    return op.is_xnnpack() && has_static_steps(graph[op.result()]);
  };
  if (std::ranges::none_of(graph.ops, [&](const Op& op) { return as<LayerOp>(op) && is_int8(op); }))
    return {};
  const std::vector<bool> in_island = in_float_islands(context.graph, context.flow);
  const std::vector<OpId> islands =
      context.select([&](const Op& op) { return in_island[context.id_of(op)]; });
  const std::vector<OpId> transposes = context.select(
      [&](const Op& op) { return is_int8(op) && is_slow_in_int8(context.graph, op); });
  Finding finding{.subject = "conversions and slow nodes in an int8 model", .ops = islands};
  finding.ops.insert(finding.ops.end(), transposes.begin(), transposes.end());
  finding.fixable =
      2 * bytes_in_float_islands(context.fixed) < bytes_in_float_islands(context.graph);

  std::vector<std::string> sentences;
  const double gain = ms_of_float_twin(graph) / predicted_times(graph).total_ms();
  if (gain < kLeastGain) {
    sentences.push_back(
        fmt::format("It is predicted to be {} than the same model in fp32 ({:.1f}x its speed).",
                    gain < 0.95   ? "slower"
                    : gain < 1.05 ? "no faster"
                                  : "hardly faster",
                    gain));
  }
  if (!islands.empty())
    sentences.push_back(
        fmt::format("Tensors are widened to float between layers and rounded again ({}).",
                    context.census(islands)));
  if (!transposes.empty())
    sentences.emplace_back("A transpose of few channels is slower in int8 than in fp32.");
  const std::vector<OpId> level = context.select([&](const Op& op) {
    const bool is_depthwise =
        as<ConvolutionOp>(op) && ConvolutionOp{op}.groups() == graph[op.operand()].shape.back();
    return is_int8(op) && (is_depthwise || op.is(Xnn::Multiply));
  });
  if (gain < kLeastGain && !level.empty()) {
    sentences.push_back(fmt::format(
        "Another {} of a call is in ops that are no faster in int8 on x86 ({}).",
        format_share(context.time_of(level) / context.times.total_ms()), context.census(level)));
  }
  // The one transpose of a healthy network is not worth a word.
  if (islands.empty() && gain >= kLeastGain) return {};
  finding.message = join(sentences, " ");
  return finding;
}

}  // namespace

const Rule kSlowInt8 = {
    {"slow-int8", "ExecuTorch",
     "An int8 model converts between its layers, or is no faster than in float.",
     "The XNNPACK quantizer has no rule for hardswish, sigmoid, means and some others. They run in "
     "float, between a dequantize and a quantize, and a light network can lose all that int8 "
     "gains. The speed of its float twin is predicted from the graph.",
     "Export the float model, and give it to `modelwhy fix` with `--allow int8` and your samples "
     "in `--inputs`.",
     "Gives those ops the int8 tensors themselves, and transposes an image before it is "
     "quantized."},
    find_slow_int8};

}  // namespace modelwhy::executorch_rules
