#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

// In a shorter cache, the slots that are not yet filled cost too little to matter.
constexpr int64_t kLeastSlots = 128;

bool keeps_elements(const Op& op) {
  return op.moves_bytes() || op.kind == Kind::View || op.kind == Kind::Cast ||
         op.kind == Kind::Binary || op.kind == Kind::Where || op.type == "Clamp";
}

// The ops that lead to `id`, latest first, back along each one's largest input for as long as they
// only rearrange, scale or mask it. `id` becomes the value where they begin.
std::vector<OpId> chain_to(const Evidence& evidence, ValueId& id) {
  std::vector<OpId> chain;
  while (evidence.flow.producer(id) != kNoOp) {
    const Op& op = evidence.graph.ops[evidence.flow.producer(id)];
    if (!keeps_elements(op) || op.inputs.empty()) break;
    chain.push_back(evidence.id_of(op));
    id = *std::ranges::max_element(op.inputs, {}, [&](ValueId input) {
      return std::pair(is_float(evidence.graph[input].dtype), evidence.graph[input].elements());
    });
  }
  return chain;
}

// The product and the ops that bring it its second operand, if that is a whole cache: a state, or
// an input that the method writes new entries into.
std::vector<OpId> product_with_cache(const Evidence& evidence, const Op& op) {
  if (op.kind != Kind::MatMul || op.inputs.size() < 2 || evidence.graph[op.inputs[1]].dynamic)
    return {};
  ValueId origin = op.inputs[1];
  std::vector<OpId> ops = chain_to(evidence, origin);
  const bool is_written = std::ranges::any_of(
      ops, [&](OpId id) { return evidence.graph.ops[id].kind == Kind::Scatter; });
  const Storage storage = evidence.graph[origin].storage;
  if (storage != Storage::State && (storage != Storage::Input || !is_written)) return {};
  ops.push_back(evidence.id_of(op));
  return ops;
}

std::optional<Finding> find_unfused_attention(const Evidence& evidence) {
  const Graph& graph = evidence.graph;
  std::set<OpId> parts;
  size_t layers = 0;
  int64_t slots = 0;
  for (const Op& mixing : graph.ops) {
    const std::vector<OpId> values = product_with_cache(evidence, mixing);
    if (values.empty()) continue;
    ValueId id = mixing.inputs[0];
    const std::vector<OpId> after = chain_to(evidence, id);
    const OpId softmax = evidence.flow.producer(id);
    if (softmax == kNoOp || graph.ops[softmax].kind != Kind::Softmax) continue;
    const Ints& scores = graph[id].shape;
    id = graph.ops[softmax].inputs.at(0);
    const std::vector<OpId> before = chain_to(evidence, id);
    if (scores.empty() || scores.back() < kLeastSlots || evidence.flow.producer(id) == kNoOp)
      continue;
    const std::vector<OpId> keys =
        product_with_cache(evidence, graph.ops[evidence.flow.producer(id)]);
    if (keys.empty()) continue;
    ++layers;
    slots = std::max(slots, scores.back());
    parts.insert(softmax);
    for (const auto* ops : {&keys, &before, &after, &values})
      parts.insert(ops->begin(), ops->end());
  }
  Finding finding{
      .subject = "attention over the whole cache",
      .ops = evidence.select([&](const Op& op) { return parts.contains(evidence.id_of(op)); })};
  finding.message = fmt::format(
      "In {}, each token is multiplied with all {} slots of the cache, filled or not, in separate "
      "ops ({}). ExecuTorch's custom attention op reads only the filled ones.",
      count_of(layers, "attention layer"), slots, evidence.census(finding.ops));
  return finding;
}

}  // namespace

const Rule kUnfusedAttention = {
    {"unfused-attention", "ExecuTorch",
     "Decomposed attention runs over a whole cache for each token.",
     "Stock attention over a static cache scales, multiplies and masks every slot, so the first "
     "token costs as much as the last. With ExecuTorch's fused op, SmolLM2 was reported three "
     "times faster. The copies of the cache are counted under `needless-copy`.",
     "Export with the `llama::custom_sdpa` and `llama::update_cache` ops (`--use_custom_sdpa "
     "--use_custom_kv_cache` in optimum-executorch), and link the LLM kernels. Or shorten the "
     "cache.",
     ""},
    find_unfused_attention};

}  // namespace modelwhy::executorch_rules
