#include <algorithm>
#include <map>

#include "formats/coreml/read/axes.h"
#include "passes/coreml/matchers.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr double kManyKeys = 32768;  // failed to compile; 8,192 compiled

// The fused ops that each take a few of many queries, and all of the same keys.
std::vector<OpId> fused_slices(const Context& context) {
  std::map<std::pair<ValueId, ValueId>, std::vector<OpId>> by_source;
  for (const OpId id : context.select([](const Node&node, const Placement&) {
         return node.family() == Family::Attention && !has_many_queries(node);
       })) {
    const Op& op = context.node(id).op();
    const OpId source = context.flow.producer(op.input("query"));
    if (source == kNoOp || context.node(source).type() != "slice_by_index") continue;
    const Node slice = context.node(source);
    if (if_known([&] { return size_of(slice.tensor("x"), -2) >= kManyQueries; }).value_or(false))
      by_source[{slice.op().input("x"), op.input("key")}].push_back(id);
  }
  std::vector<OpId> slices;
  for (const auto& [source, ops] : by_source) {
    if (ops.size() > 1) slices.insert(slices.end(), ops.begin(), ops.end());
  }
  return slices;
}

bool has_mask_for_each_query(const Node& node) {
  return node.has("attn_mask") && size_of(node.tensor("attn_mask"), -2) > 1;
}

// coremltools 9.0's pass fails on a flexible length, and slices a mask as if it had two axes.
bool suits_slicing_pass(const Node& node) {
  return node.tensor("query").sizing.free_axes.empty() &&
         (!has_mask_for_each_query(node) || node.tensor("attn_mask").rank() == 2);
}

void add_slicing(const Context& context, Sign& sign) {
  const auto holds = [&](OpId id, auto test) {
    return if_known([&] { return test(context.node(id)); }).value_or(false);
  };
  const auto unsuited =
      std::ranges::find_if(sign.ops, [&](OpId id) { return !holds(id, suits_slicing_pass); });
  if (unsuited == sign.ops.end() && !context.program.is_in_pte) {
    sign.advice = "Turn on the pass that slices the queries; it is off by default.";
    sign.code =
        "pipeline = ct.PassPipeline.DEFAULT\n"
        "pipeline.insert_pass(0, \"common::scaled_dot_product_attention_sliced_q\")\n"
        "model = ct.convert(traced, inputs=inputs, pass_pipeline=pipeline,\n"
        "                   minimum_deployment_target=ct.target.iOS18)";
    return;
  }
  const OpId id = unsuited == sign.ops.end() ? sign.ops[0] : *unsuited;
  const bool slices_mask = holds(id, has_mask_for_each_query);
  const char* added = context.node(id).has("attn_mask") ? " + mask" : "";
  sign.advice = "Spell the attention out, for a slice of the queries at a time.";
  sign.code = fmt::format(
      "keys = k.transpose(-1, -2) * head_size**-0.5\n"
      "y = torch.cat([(part @ keys{}).softmax(-1) @ v\n"
      "               for {}], dim=-2)",
      slices_mask ? " + bias" : added,
      slices_mask ? "part, bias in zip(q.chunk(16, -2), mask.chunk(16, -2))"
                  : "part in q.chunk(16, -2)");
  if (*added != 0) sign.advice += " The mask must be one that is added, not one of booleans.";
}

Signs find_long_attention(const Context& context) {
  if (!context.may_use_ane()) return {};
  Attention most;
  std::vector<OpId> many_queries;
  std::vector<OpId> many_keys;
  for (const Attention& attention : attentions_in(context)) {
    if (if_known([&] { return has_many_queries(context.node(attention.op)); }).value_or(false)) {
      many_queries.push_back(attention.op);
      most.queries = std::max(most.queries, attention.queries);
    }
    if (attention.keys >= kManyKeys) many_keys.push_back(attention.op);
    most.keys = std::max(most.keys, attention.keys);
  }
  Signs signs;
  if (!many_keys.empty()) {
    signs.push_back(
        {.severity = Severity::Medium,
         .certainty = Certainty::Likely,
         .headline = fmt::format("Attention over {} keys may fail to compile for the Neural Engine",
                                 most.keys),
         .message = fmt::format("Attention runs over up to {} keys, in {}.", most.keys,
                                count_of(many_keys.size(), "op")),
         .evidence = "With 32,768 keys one block failed to compile on an M5, and 17 s became 380 "
                     "s; with 8,192 it compiled.",
         .advice = "Keep the keys to 8,192, or leave out the Neural Engine.",
         .code = avoid_ane_code(context.program),
         .ops = many_keys});
  }
  if (!many_queries.empty()) {
    signs.push_back(
        {.severity = Severity::Medium,
         .certainty = Certainty::Likely,
         .headline = fmt::format("Attention over {} queries at once is slow on the Neural Engine",
                                 most.queries),
         .message = fmt::format("Up to {} queries go through scaled_dot_product_attention at once, "
                                "in {} with {} of the arithmetic.",
                                most.queries, count_of(many_queries.size(), "op"),
                                format_share(context.flops_share_of(many_queries))),
         .evidence = "Slicing the queries took one model from 131.6 to 86.8 ms (coremltools pull "
                     "request 2418).",
         .ops = many_queries});
    add_slicing(context, signs.back());
  }
  if (const std::vector<OpId> slices = fused_slices(context); !slices.empty()) {
    signs.push_back(
        {.severity = Severity::Low,
         .certainty = Certainty::Suspected,
         .headline = "Attention over many queries is sliced, but its slices keep the fused op",
         .message = fmt::format("Long attention runs in {} of scaled_dot_product_attention.",
                                count_of(slices.size(), "slice")),
         .evidence = "The gain in coremltools pull request 2418 is for slices that are decomposed "
                     "into matmuls. Nobody has measured these.",
         .advice = "Time it against a conversion with coremltools' pass "
                   "scaled_dot_product_attention_sliced_q in the place of these slices.",
         .ops = slices});
  }
  return signs;
}

}  // namespace

const Rule kLongAttention = {
    {"long-attention", "Core ML", "Attention runs over very many queries or keys.",
     "The fused attention op is slower from 1,280 queries than the same work in slices "
     "([measurement](https://github.com/apple/coremltools/pull/2418)). Attention in any form over "
     "32,768 keys is reported to fail to compile "
     "([report](https://github.com/Pummelchen/NVMAI/issues/7)).",
     "Add the pass `common::scaled_dot_product_attention_sliced_q`, and keep the keys to 8,192.",
     ""},
    find_long_attention};

}  // namespace modelwhy::coreml
