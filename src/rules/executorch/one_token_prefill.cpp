#include <fmt/format.h>

#include <algorithm>

#include "analysis/decoder.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

// The input that `id` is a rearranged copy of, or null.
const Value* input_behind(const Graph& graph, const Dataflow& flow, ValueId id) {
  while (flow.producer(id) != kNoOp) {
    const Op& op = graph.ops[flow.producer(id)];
    if (op.kind != Kind::View && op.kind != Kind::Reshape && op.kind != Kind::Cast &&
        op.kind != Kind::Copy)
      return nullptr;
    if (op.inputs.empty()) return nullptr;
    id = op.inputs[0];
  }
  return graph[id].storage == Storage::Input ? &graph[id] : nullptr;
}

struct Lookup {
  const Value* tokens;
  int64_t vocabulary;

  bool is_single() const {
    return !tokens->dynamic &&
           (tokens->elements() == 1 || (tokens->rank() == 2 && tokens->shape[1] == 1));
  }
};

// The embeddings of inputs, float or quantized.
std::vector<Lookup> lookups_in(const Graph& graph) {
  const Dataflow flow(graph);
  std::vector<Lookup> lookups;
  for (const Op& op : graph.ops) {
    if (!op.type.starts_with("embedding") || op.inputs.size() < 2) continue;
    const Value& table = graph[op.inputs.front()];
    const Value* tokens = input_behind(graph, flow, op.inputs.back());
    if (tokens != nullptr && table.rank() == 2) lookups.push_back({tokens, table.shape[0]});
  }
  return lookups;
}

// A label or a speaker is looked up too. A decoder scores its vocabulary, or else has only whole
// numbers for inputs and keeps state.
bool is_decoder(const Graph& graph, int64_t vocabulary) {
  const auto is_scores = [&](ValueId id) {
    return graph[id].rank() > 0 && graph[id].shape.back() == vocabulary;
  };
  const auto is_real = [&](ValueId id) { return is_float(graph[id].dtype); };
  return std::ranges::any_of(graph.outputs, is_scores) ||
         (std::ranges::none_of(graph.inputs, is_real) &&
          std::ranges::count(graph.values, Storage::State, &Value::storage) > 0);
}

std::optional<Finding> find_one_token_prefill(const Context& context) {
  // The prompt of an encoder-decoder goes to its encoder.
  if (context.has_cross_attention()) return {};
  const Graph& graph = context.graph;
  const std::vector<Lookup> lookups = lookups_in(graph);
  if (lookups.empty()) return {};
  const Lookup& words = *std::ranges::max_element(lookups, {}, &Lookup::vocabulary);
  if (!words.is_single() || !is_decoder(graph, words.vocabulary)) return {};
  for (const Graph& method : context.model.methods) {
    for (const Lookup& lookup : lookups_in(method)) {
      if (lookup.vocabulary == words.vocabulary && !lookup.is_single()) return {};
    }
  }
  return Finding{
      .severity = Severity::Note,
      .subject = "a decoder that takes one token a call",
      .message = fmt::format(
          "The method {} takes one token a call ({}), and none takes more. A prompt of 100 tokens "
          "costs "
          "100 calls, each reading every weight, and never reaches a matrix-matrix kernel. If "
          "prompts are long, export with a dynamic length.",
          graph.name, words.tokens->describe()),
      .fix_flags =
          analysis::decoder_of(graph) || analysis::recurrence_of(graph) ? "--allow methods" : ""};
}

}  // namespace

const FileRule kOneTokenPrefill = {
    {"one-token-prefill", "ExecuTorch", "A decoder takes one token a call, prompts included.",
     "With one token, every matmul is matrix times vector, and its speed is that of reading the "
     "weights. PyTorch passes a prompt through in one call, so it can look many times faster on "
     "the same model. One report got its first token 20 times sooner with a dynamic length. This "
     "is a note, since the file does not show how long the prompts are.",
     "Export `forward` with a `torch.export.Dim` on the token axis, and return the logits of the "
     "last position alone, or memory is planned for all of them. For ExecuTorch's text runner, "
     "add `\"enable_dynamic_shape\": True` to `constant_methods`. A separate prefill method does "
     "not work there, since the runner shares no cache between methods. With `export_llm`, set "
     "`model.enable_dynamic_shape=True`.",
     "",
     "`--allow methods` lets a decoder take up to 128 tokens a call, and gives a recurrence a "
     "method for 32."},
    find_one_token_prefill};

}  // namespace modelwhy::executorch_rules
