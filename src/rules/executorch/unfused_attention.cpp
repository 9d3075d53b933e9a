#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "llm/decoders.h"
#include "llm/filled_cache.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr Remedy kCustomAttention{
    "Shorten the cache, or export with ExecuTorch's own ops for attention and link the LLM "
    "kernels. In optimum-executorch, pass `--use_custom_sdpa --use_custom_kv_cache`; in "
    "`export_llm`, `model.use_sdpa_with_kv_cache=True`.",
    "from executorch.extension.llm.custom_ops import custom_ops\n"
    "# In forward. All tensors are [batch, tokens or slots, heads, head size].\n"
    "start = position[0].item()\n"
    "torch.ops.llama.update_cache(k, self.keys, start)\n"
    "torch.ops.llama.update_cache(v, self.values, start)\n"
    "out = torch.ops.llama.custom_sdpa(q, self.keys, self.values, start, is_causal=True)"};

std::optional<Finding> find_unfused_attention(const Context& context) {
  if (!context.other_backend().empty()) return {};
  std::set<OpId> parts;
  size_t layers = 0;
  int64_t slots = 0;
  for (const Attention& attention : context.attentions) {
    if (attention.form != Attention::Form::Cached) continue;
    const Ints& scores = context.at_size[attention.scores].shape;
    if (scores.empty() || scores.back() < llm::kLeastSlots) continue;
    ++layers;
    slots = std::max(slots, scores.back());
    parts.insert(attention.ops.begin(), attention.ops.end());
  }
  Finding finding{
      .subject = "self-attention over the whole KV cache",
      .ops = context.select([&](const Op& op) { return parts.contains(context.id_of(op)); })};
  finding.message = fmt::format(
      "In {}, each token is multiplied with all {} slots of the KV cache, filled or not, in "
      "separate ops ({}). ExecuTorch's custom attention op reads only the filled ones.",
      count_of(layers, "self-attention layer"), slots, context.census(finding.ops));
  if (context.has_cross_attention())
    finding.message += " Cross-attention is not counted, since it needs all of its keys.";
  if (layers == 0) return {};
  finding.fixable = llm::may_read_filled_slots(context.model, context.fixed, false);
  if (!finding.fixable && llm::may_read_filled_slots(context.model, context.fixed, true))
    finding.fix_flags = "--allow kernels";
  advise(finding, kCustomAttention);
  return finding;
}

}  // namespace

const Rule kUnfusedAttention = {
    {"unfused-attention", "ExecuTorch",
     "Decomposed self-attention runs over a whole KV cache for each token.",
     "Stock attention over a static cache scales, multiplies and masks every slot, so the first "
     "token costs as much as the last. With ExecuTorch's fused op, SmolLM2 was reported three "
     "times faster. The copies of the cache are counted under `needless-copy`. Cross-attention, "
     "and attention without a cache, have no empty slots and are not counted.",
     "Export with the `llama::custom_sdpa` and `llama::update_cache` ops (`--use_custom_sdpa "
     "--use_custom_kv_cache` in optimum-executorch), and link the LLM kernels. Or shorten the "
     "cache.",
     "Reads only the filled part of the cache, where the mask is causal."},
    find_unfused_attention,
    Severity::High,
    true};

}  // namespace modelwhy::executorch_rules
