#include "analysis/decoder.h"

#include <algorithm>
#include <numeric>

#include "ir/ops/kernel_views.h"

namespace modelwhy::analysis {
namespace {

ValueId operand_at(const Op& op, size_t position) {
  const bool is_operand =
      position < op.attrs.size() && op.attrs[position].type == Attr::Type::Input;
  return is_operand ? op.inputs.at(op.attrs[position].integer) : kNoValue;
}

// ExecuTorch's own ops hold caches as [batch, position, head, channel].
std::vector<CacheWrite> writes_of(const Graph& graph, const Op& op) {
  if (op.name == "llama::update_cache.out" || op.name == "llama::update_cache_with_indices.out")
    return {{kNoOp, operand_at(op, 1), 1, operand_at(op, 2)}};
  if (op.name == "llama::sdpa_with_kv_cache.out")
    return {{kNoOp, operand_at(op, 3), 1, operand_at(op, 5)},
            {kNoOp, operand_at(op, 4), 1, operand_at(op, 5)}};
  if (op.is(Aten::SliceScatter))
    return {{kNoOp, op.operand(), ScatterKernel{op}.axis(graph[op.operand()].rank()),
             op.input("start")}};
  if (!op.is(Aten::IndexPut, Aten::IndexPutInPlace)) return {};
  const std::vector<Attr>& indices = op.attr("indices").items;
  const auto index = std::ranges::find(indices, Attr::Type::Input, &Attr::type);
  if (std::ranges::count(indices, Attr::Type::Input, &Attr::type) != 1) return {};
  return {{kNoOp, op.operand(), static_cast<size_t>(index - indices.begin()),
           op.inputs.at(index->integer)}};
}

bool holds_indices(const Value& value) {
  return value.is_tensor() && (value.dtype == DType::I64 || value.dtype == DType::I32);
}

}  // namespace

std::vector<CacheWrite> cache_writes(const Graph& graph, const Dataflow& flow) {
  std::vector<CacheWrite> writes;
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    for (CacheWrite write : writes_of(graph, graph.ops[id])) {
      write.op = id;
      if (write.cache != kNoValue && write.position != kNoValue &&
          !flow.is_input_independent(write.position) &&
          graph[flow.root(write.cache)].storage == Storage::State &&
          write.axis < graph[write.cache].rank() && graph[write.cache].dim_order.empty())
        writes.push_back(write);
    }
  }
  return writes;
}

std::set<size_t> inputs_behind(const Graph& graph, const Dataflow& flow, ValueId value) {
  std::set<size_t> inputs;
  std::set<ValueId> seen;
  for (std::vector open = {value}; !open.empty();) {
    const ValueId next = open.back();
    open.pop_back();
    if (!seen.insert(next).second) continue;
    if (graph[next].storage == Storage::Input)
      inputs.insert(std::ranges::find(graph.inputs, next) - graph.inputs.begin());
    const OpId maker = flow.producer(next);
    if (maker != kNoOp && !graph.ops[maker].has(kReadsOnlySizes))
      open.insert(open.end(), graph.ops[maker].inputs.begin(), graph.ops[maker].inputs.end());
  }
  return inputs;
}

bool is_the_input(const Graph& graph, const Dataflow& flow, ValueId value, size_t input) {
  for (; flow.producer(value) != kNoOp; value = graph.ops[flow.producer(value)].operand()) {
    const Op& op = graph.ops[flow.producer(value)];
    if (op.inputs.size() != 1 || !(op.kind == Kind::View || op.kind == Kind::Reshape ||
                                   op.is(Aten::SelectCopy, Aten::LocalScalarDense)))
      return false;
  }
  return value == graph.inputs.at(input) && graph[value].elements() == 1;
}

std::optional<Decoder> decoder_of(const Graph& graph) {
  if (graph.inputs.size() < 2 ||
      std::ranges::count(graph.values, Storage::State, &Value::storage) == 0)
    return {};
  const Dataflow flow(graph);
  const std::vector<CacheWrite> writes = cache_writes(graph, flow);
  const std::set<size_t> positions =
      writes.empty() ? std::set<size_t>() : inputs_behind(graph, flow, writes[0].position);
  if (positions.size() != 1) return {};
  Decoder decoder{.position = *positions.begin()};
  for (const CacheWrite& write : writes)
    decoder.context = std::max(decoder.context, graph[write.cache].shape[write.axis]);
  const auto is_tokens = [&](ValueId input) {
    const Value& value = graph[input];
    return input != graph.inputs[decoder.position] && holds_indices(value) && value.rank() > 0 &&
           value.elements() == value.shape.back();
  };
  const auto tokens = std::ranges::find_if(graph.inputs, is_tokens);
  if (tokens == graph.inputs.end() || !holds_indices(graph[graph.inputs[decoder.position]]))
    return {};
  decoder.tokens = tokens - graph.inputs.begin();
  decoder.most_tokens = graph[*tokens].elements();
  return decoder;
}

void set_positions(const Decoder& decoder, int64_t first, std::vector<Value>& inputs) {
  Value& input = inputs.at(decoder.position);
  std::vector<double> positions(input.elements());
  std::iota(positions.begin(), positions.end(), static_cast<double>(first));
  input.data = encode_elements(input.dtype, positions);
}

std::optional<Recurrence> recurrence_of(const Graph& graph) {
  Recurrence recurrence{.tokens = SIZE_MAX};
  std::set<size_t> taken;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const Value& value = graph[graph.inputs[input]];
    if (value.dynamic) return {};
    if (holds_indices(value) && recurrence.tokens == SIZE_MAX && value.rank() > 0 &&
        value.elements() == value.shape.back()) {
      recurrence = {input, value.elements(), recurrence.states};
      continue;
    }
    size_t output = 1;  // the first holds the scores
    while (output < graph.outputs.size() &&
           (taken.contains(output) || !graph[graph.outputs[output]].same_type(value)))
      ++output;
    if (output >= graph.outputs.size() || !is_float(value.dtype)) return {};
    taken.insert(output);
    recurrence.states.emplace_back(input, output);
  }
  const bool looks_up =
      std::ranges::any_of(graph.ops, [](const Op& op) { return op.type.starts_with("embedding"); });
  return looks_up && recurrence.tokens != SIZE_MAX && !taken.empty() ? std::optional(recurrence)
                                                                     : std::nullopt;
}

std::string chunk_method_of(const std::string& step) {
  return step == "forward" ? "prefill" : step + "_prefill";
}

}  // namespace modelwhy::analysis
