#include "passes/coreml/matchers.h"
#include "rules/coreml/requantize_pairs.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr std::string_view kPairEliminationCode =
    "pipeline = ct.PassPipeline.DEFAULT\n"
    "pipeline.append_pass(\"common::dequantize_quantize_pair_elimination\")\n"
    "pipeline.append_pass(\"common::dead_code_elimination\")\n"
    "model = ct.convert(traced, inputs=inputs, pass_pipeline=pipeline,\n"
    "                   minimum_deployment_target=ct.target.iOS18)";

Signs find_redundant_requantize(const Context& context) {
  constexpr size_t kMostNamed = 3;
  std::vector<OpId> ops;
  std::vector<std::string> pairs;
  for (const auto& [dequantize, quantize] : cancelling_pairs(context)) {
    ops.insert(ops.end(), {dequantize, quantize});
    if (pairs.size() < kMostNamed)
      pairs.push_back(fmt::format("#{} then #{}", dequantize, quantize));
  }
  if (ops.empty()) return {};
  const std::string count = count_of(ops.size() / 2, "pair");
  const Loss loss{context.share_of(ops) * context.plan.ops_ms(), context.share_of(ops)};
  return {{.severity = severity_of(loss),
           .certainty = Certainty::Certain,
           .headline = fmt::format("Dequantize and quantize cancel in {}", count),
           .message = fmt::format("A dequantize is followed by a quantize with the same scale, "
                                  "zero point and axis, which cancels it, in {}: {}{}.",
                                  count, join(pairs, ", "),
                                  ops.size() / 2 > pairs.size() ? ", and so on" : ""),
           .evidence = "coremltools removes exactly such pairs, in a pass that did not run after "
                       "they were made.",
           .advice = context.program.is_in_pte ? "Run `modelwhy fix`, which removes them."
                                               : "Run that pass last.",
           .code = std::string(context.program.is_in_pte ? "" : kPairEliminationCode),
           .ops = ops,
           .loss = loss,
           .fixable = std::ranges::any_of(ops, [&](OpId id) { return is_editable(context, id); })}};
}

}  // namespace

std::vector<std::pair<OpId, OpId>> cancelling_pairs(const Context& context) {
  std::vector<std::pair<OpId, OpId>> pairs;
  for (const OpId id : context.of_family(Family::Quantize)) {
    const Node node = context.node(id);
    const OpId source = context.flow.producer(node.op().input("input"));
    if (node.type() != "quantize" || source == kNoOp) continue;
    if (if_known([&] { return cancels(context.node(source), node); }).value_or(false))
      pairs.emplace_back(source, id);
  }
  return pairs;
}

const Rule kRedundantRequantize = {
    {"redundant-requantize", "Core ML", "A dequantize is undone by the quantize that follows it.",
     "The pair cancels only in this order, and only with equal type, scale, zero point and axis. "
     "The other order, quantize then "
     "dequantize, is necessary and is never reported.",
     "Append `common::dequantize_quantize_pair_elimination` to the pass pipeline.",
     "Removes those pairs, and no others."},
    find_redundant_requantize};

}  // namespace modelwhy::coreml
