#include "cost/coreml/work.h"

#include <algorithm>
#include <map>

namespace modelwhy::coreml {
namespace {

// Each input step and channel of a transposed convolution, or each output element of another, meets
// one slice of the weight.
double conv_flops(const Node& node) {
  const Ints& weight = node.shape("weight");
  if (weight.empty() || weight[0] == 0) throw NotKnown();
  const Value& image = node.type() == "conv_transpose" ? node.tensor("x") : node.output();
  return 2 * elements_in(image) * elements_in(node.tensor("weight")) /
         static_cast<double>(weight[0]);
}

double recurrent_flops(const Node& node) {
  const double weights =
      elements_in(node.tensor("weight_ih")) + elements_in(node.tensor("weight_hh"));
  const double steps =
      elements_in(node.tensor("x")) / std::max(size_of(node.tensor("weight_ih"), -1), 1.0);
  return 2 * steps * weights * (node.text("direction") == "bidirectional" ? 2 : 1);
}

double attention_flops(const Node& node) {
  const double scores = elements_in(node.tensor("query")) + elements_in(node.output());
  return 2 * scores * size_of(node.tensor("key"), -2);
}

double flops_of(const Node& node) {
  const double made = elements_in(node.output());
  // clang-format off
  switch (node.family()) {
    case Family::Conv: return conv_flops(node);
    case Family::Linear: return 2 * made * size_of(node.tensor("weight"), -1);
    case Family::MatMul: return 2 * made * inner_size(node);
    case Family::Attention: return attention_flops(node);
    case Family::Recurrent: return recurrent_flops(node);
    case Family::Pool: return made * static_cast<double>(element_count(node.kernel()));
    case Family::Reduce: case Family::ArgReduce: case Family::Sort: return elements_in(node.tensor("x"));
    case Family::Softmax: case Family::Norm: return kNormFlops * made;
    case Family::Resize: return node.type().ends_with("nearest_neighbor") ? 0 : kBilinearFlops * made;
    case Family::Unary: case Family::RareUnary: case Family::Binary: case Family::Compare:
    case Family::Select: case Family::Cast: case Family::Quantize: case Family::Scan: return made;
    default: return 0;
  }
  // clang-format on
}

double bytes_of(const Node& node) {
  double read = 0;
  double written = 0;
  for (const Value* value : node.operands()) read += bytes_in(*value);
  for (const Value* value : node.outputs()) written += bytes_in(*value);
  const Kind kind = node.op().kind;
  if (kind == Kind::Slice || kind == Kind::Gather) read = std::min(read, written);
  return kind == Kind::Fill || node.type() == "shape" ? written : read + written;
}

double peak_in(const Graph& graph, const Stage& stage) {
  std::map<ValueId, size_t> last_use;
  for (size_t i = stage.first_op; i < stage.end_op; ++i) {
    for (const ValueId input : graph.ops[i].inputs) {
      if (!graph[input].is_constant()) last_use[input] = i;
    }
  }
  const auto size = [&](ValueId id) {
    const Value& value = graph[id];
    return value.sizing.sized && !is_weight(value) && value.storage != Storage::State
               ? static_cast<double>(value.bytes())
               : 0;
  };
  std::vector<double> freed(stage.end_op - stage.first_op);
  double alive = 0;
  for (const auto& [id, last] : last_use) {
    if (graph[id].storage == Storage::Input) alive += size(id);
    if (std::ranges::count(stage.outputs, id) == 0) freed[last - stage.first_op] += size(id);
  }
  double peak = 0;
  for (size_t i = stage.first_op; i < stage.end_op; ++i) {
    for (const ValueId output : graph.ops[i].outputs) {
      alive += size(output);
      const bool is_dropped =
          !last_use.contains(output) && std::ranges::count(stage.outputs, output) == 0;
      if (is_dropped) freed[i - stage.first_op] += size(output);
    }
    peak = std::max(peak, alive);
    alive -= freed[i - stage.first_op];
  }
  return peak;
}

}  // namespace

std::optional<Work> work_of(const Node& node) {
  if (node.family() == Family::Weight || node.family() == Family::Control) return Work{};
  if (node.op().inputs.empty() && node.op().outputs.empty()) return std::nullopt;
  return if_known([&] {
    return Work{node.op().outputs.empty() ? 0 : flops_of(node), bytes_of(node)};
  });
}

double peak_activation_bytes(const Program& program) {
  double peak = 0;
  for (const Stage& stage : program.stages) peak = std::max(peak, peak_in(program.graph, stage));
  return peak;
}

double weight_bytes(const Program& program) {
  std::vector<bool> counted(program.graph.values.size());
  double total = 0;
  for (const Op& op : program.graph.ops) {
    for (const ValueId id : op.inputs) {
      const Value& value = program.graph[id];
      if (value.is_constant() && !counted[id]) total += static_cast<double>(value.bytes());
      counted[id] = true;
    }
  }
  return total;
}

}  // namespace modelwhy::coreml
