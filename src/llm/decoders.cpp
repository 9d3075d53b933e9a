#include "llm/decoders.h"

#include <algorithm>

#include "formats/executorch/metadata.h"
#include "ir/ops/kernels.h"
#include "llm/filled_cache.h"
#include "llm/prefill.h"
#include "passes/decoders.h"

namespace modelwhy::llm {
namespace {

// From here on a matmul is bound by arithmetic, and more tokens would only take more memory.
constexpr int64_t kMostTokens = 128;
// What a prompt has beyond whole chunks goes a token at a time, so these are shorter.
constexpr int64_t kTokensOfAChunk = 32;

passes::PassResult result_of(const passes::PassInfo& pass, size_t count) {
  return {std::string(pass.name), std::string(pass.description), count};
}

class DecoderRepairer {
 public:
  DecoderRepairer(Model& model, const passes::Options& options, const RunOptions& run)
      : model_(model), options_(options), run_(run) {}

  void repair(size_t index, const passes::Skip& skip) {
    passes_ = &result.passes.emplace_back();
    const bool may_widen = options_.allow_methods && !skip.has(passes::kPrefill.name);
    const Graph& method = model_.methods[index];
    if (const auto decoder = analysis::decoder_of(method)) {
      repair_attention(index, *decoder, may_widen && decoder->most_tokens == 1,
                       !skip.has(passes::kFilledCache.name));
    } else if (const auto recurrence = analysis::recurrence_of(method);
               recurrence && recurrence->count == 1 && may_widen) {
      attempt(method.name, "still takes one token a call", [&] { add_chunks(index, *recurrence); });
    }
  }

  DecoderRepairs result;

 private:
  template <typename Action>
  bool attempt(std::string method, std::string_view outcome, Action action) {
    try {
      action();
      return true;
    } catch (const passes::Declined& declined) {
      result.notes.push_back(fmt::format("{} {}, because {}.", method, outcome, declined.reason));
      return false;
    }
  }

  void repair_attention(size_t index, const analysis::Decoder& decoder, bool widens, bool fills) {
    Graph graph = model_.methods[index];
    std::vector<CachedAttention> found = find_cached_attentions(graph, decoder);
    fills = fills && !found.empty() && decoder.context >= kLeastSlots;
    if (!fills && !widens) return;
    std::map<ValueId, CachedAttention> attentions;
    const bool is_causal = attempt(graph.name, "keeps its attention as it is", [&] {
      passes::require(found.empty() || are_causal(graph, decoder, found, run_),
                      "a mask does not show each token just those up to itself");
      attentions = raise(graph, std::move(found));
    });
    if (!is_causal) return;
    const auto widen = [&] {
      const int64_t tokens = std::min(kMostTokens, decoder.context);
      graph = widened(graph, decoder, attentions, tokens, options_);
      const bool serves = graph.name == "forward" && graph.inputs.size() == 2 &&
                          decoder.tokens == 0 && graph[graph.inputs[0]].rank() == 2 &&
                          graph[graph.inputs[1]].rank() == 1 && graph.outputs.size() == 1;
      result.prefills.push_back({graph.name, graph.name, tokens, serves});
      if (serves) tell_text_runner(graph, decoder.context, tokens);
    };
    const bool is_widened = widens && attempt(graph.name, "still takes one token a call", widen);
    if (!is_widened && !(fills && attempt(graph.name, "still reads its whole cache",
                                          [&] { read_filled_slots(graph, attentions, options_); })))
      return;
    if (!attentions.empty()) passes_->push_back(result_of(passes::kFilledCache, attentions.size()));
    if (is_widened) passes_->push_back(result_of(passes::kPrefill, 1));
    model_.methods[index] = std::move(graph);
  }

  void tell_text_runner(const Graph& graph, int64_t context, int64_t tokens) {
    const auto truth = [](bool holds) {
      return Attr{.type = Attr::Type::Bool, .integer = holds ? 1 : 0};
    };
    const bool is_fused = std::ranges::any_of(
        graph.ops, [](const Op& op) { return executorch::is_bundled_llm_op(op.name); });
    executorch::state(model_, "enable_dynamic_shape", truth(true));
    executorch::state(model_, "get_max_seq_len", literal(tokens));
    executorch::state(model_, "get_max_context_len", literal(context));
    executorch::state(model_, "use_kv_cache", truth(true));
    executorch::state(model_, "use_sdpa_with_kv_cache", truth(is_fused));
  }

  void add_chunks(size_t index, const analysis::Recurrence& recurrence) {
    const std::string step = model_.methods[index].name;
    Graph graph = chunked(model_.methods[index], recurrence, kTokensOfAChunk, options_);
    graph.name = analysis::chunk_method_of(step);
    passes::require(std::ranges::count(model_.methods, graph.name, &Graph::name) == 0,
                    "the file has a method for that already");
    result.prefills.push_back({graph.name, step, kTokensOfAChunk});
    passes_->push_back(result_of(passes::kPrefill, 1));
    model_.methods.push_back(std::move(graph));
  }

  Model& model_;
  const passes::Options& options_;
  const RunOptions& run_;
  std::vector<passes::PassResult>* passes_ = nullptr;  // of the method at hand
};

}  // namespace

DecoderRepairs repair_decoders(Model& model, const std::vector<passes::Skip>& skips,
                               const passes::Options& options, const RunOptions& run) {
  DecoderRepairer repairer(model, options, run);
  for (size_t index = 0; index < skips.size(); ++index) repairer.repair(index, skips[index]);
  return std::move(repairer.result);
}

bool may_read_filled_slots(const Model& old_model, Graph method, bool allow_kernels) {
  const auto decoder = analysis::decoder_of(method);
  if (!decoder) return false;
  try {
    const auto attentions = raise(method, find_cached_attentions(method, *decoder));
    read_filled_slots(
        method, attentions,
        {.allow_kernels = allow_kernels, .linked_kernels = linked_kernels_of(old_model)});
    return !attentions.empty();
  } catch (const passes::Declined&) {
    return false;
  }
}

std::set<std::string> linked_kernels_of(const Model& model) {
  std::set<std::string> names;
  for (const Graph& method : model.methods) {
    for (const Op& op : method.ops) {
      if (op.is_kernel()) names.insert(op.name);
    }
  }
  return names;
}

bool is_runner_setting(const std::string& method) {
  static const std::set<std::string> kSettings = {"enable_dynamic_shape", "get_max_seq_len",
                                                  "get_max_context_len", "use_kv_cache",
                                                  "use_sdpa_with_kv_cache"};
  return kSettings.contains(method);
}

}  // namespace modelwhy::llm
