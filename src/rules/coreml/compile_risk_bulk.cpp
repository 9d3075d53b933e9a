#include <algorithm>

#include "cost/coreml/work.h"
#include "rules/coreml/compile_risks.h"

namespace modelwhy::coreml {
namespace {

// Each threshold is at or just under the smallest figure in a report; the signs quote them.
constexpr size_t kCrashingConvChain = 387;
constexpr size_t kSlowElementwiseChain = 256;
constexpr size_t kManyOps = 5000;
constexpr size_t kManyEinsums = 1000;
constexpr double kHeavyWeightBytes = 600e6;
constexpr double kLongQueries = 1024;
constexpr double kManyScores = 50e6;  // two blocks of 12 heads and 1,500 tokens have 54 million

// The ops that `counts` on the longest path through the graph. With `unbroken`, any other op ends a
// path.
template <typename Predicate>
std::vector<OpId> longest_chain(const Evidence& evidence, Predicate counts, bool unbroken) {
  const std::vector<Op>& ops = evidence.program.graph.ops;
  std::vector<size_t> length(ops.size());
  std::vector<OpId> previous(ops.size(), kNoOp);
  for (size_t i = 0; i < ops.size(); ++i) {
    const bool is_counted = counts(family_of(ops[i].type));
    if (evidence.plan.ops[i].refusal || (unbroken && !is_counted)) continue;
    for (const ValueId input : ops[i].inputs) {
      const OpId source = evidence.flow.producer(input);
      if (source == kNoOp || length[source] <= length[i]) continue;
      length[i] = length[source];
      previous[i] = source;
    }
    length[i] += is_counted ? 1 : 0;
  }
  std::vector<OpId> chain;
  if (ops.empty()) return chain;
  for (auto id = static_cast<OpId>(std::ranges::max_element(length) - length.begin()); id != kNoOp;
       id = previous[id]) {
    if (counts(family_of(ops[id].type))) chain.push_back(id);
  }
  std::ranges::reverse(chain);
  return chain;
}

Sign too_much(const std::string& what, std::string evidence, std::vector<OpId> ops) {
  return {.severity = Severity::Medium,
          .headline = fmt::format("The first load may be very slow: the model has {}", what),
          .message = fmt::format("The model has {}.", what),
          .evidence = std::move(evidence),
          .advice =
              "Split the model into several that each compile alone; one encoder went from 610 s "
              "whole to 170 s in 8 pieces.",
          .code = "ct.models.utils.bisect_model(path, \"pieces\", merge_chunks_to_pipeline=True)",
          .ops = std::move(ops)};
}

void find_chains(const Evidence& evidence, Signs& signs) {
  const auto convs = longest_chain(
      evidence, [](Family family) { return family == Family::Conv; }, false);
  if (convs.size() >= kCrashingConvChain) {
    signs.push_back(too_much(fmt::format("a chain of {} convolutions", convs.size()),
                             "A chain of 387 convolutions crashed the compiler of an M6.", convs));
  }
  const auto simple = longest_chain(
      evidence, [](Family family) { return family == Family::Unary || family == Family::Binary; },
      true);
  if (simple.size() >= kSlowElementwiseChain) {
    signs.push_back(
        too_much(fmt::format("a chain of {} elementwise ops", simple.size()),
                 "On an M6, chains of 256 and 512 such ops took 13 and 179 s to compile.", simple));
  }
}

void find_attention_stack(const Evidence& evidence, Signs& signs) {
  std::vector<OpId> ops;
  double scores = 0;
  for (const Attention& attention : attentions_in(evidence)) {
    if (attention.queries < kLongQueries || evidence.plan.ops[attention.op].refusal) continue;
    ops.push_back(attention.op);
    scores += attention.scores;
  }
  if (ops.size() < 2 || scores < kManyScores) return;
  signs.push_back(too_much(
      fmt::format("{} attention ops over long sequences, with {} scores", ops.size(),
                  format_count(scores)),
      "One to four attention blocks of 1,500 tokens took 4, 15, 36 and 61 s to load in 2023.",
      ops));
}

void find_bulk(const Evidence& evidence, Signs& signs) {
  size_t most_ops = 0;
  for (const Stage& stage : evidence.program.stages)
    most_ops = std::max(most_ops, planned_ops(evidence.program, stage).size());
  const std::vector<OpId> einsums =
      evidence.select([](const Node& node, const Placement&) { return node.type() == "einsum"; });
  if (most_ops >= kManyOps || einsums.size() >= kManyEinsums) {
    signs.push_back(
        too_much(fmt::format("{} ops in one function", most_ops),
                 "On an M6, 1,987 ops of an encoder took 47 s to compile, and 7,927 took 182 s.",
                 einsums.empty() ? evidence.heavy_ops() : einsums));
  }
  const double bytes = weight_bytes(evidence.program);
  if (bytes >= kHeavyWeightBytes * static_cast<double>(evidence.program.stages.size())) {
    signs.push_back(too_much(fmt::format("{} of weights", format_bytes(bytes)),
                             "A model of 667 MB failed to compile, and one of 2.8 billion weights "
                             "used the Neural Engine only once it was split.",
                             evidence.heavy_ops()));
  }
}

}  // namespace

void find_risky_bulk(const Evidence& evidence, Signs& signs) {
  const bool has_work = std::ranges::any_of(
      evidence.plan.ops, [](const Placement& op) { return op.supported && !op.refusal; });
  if (!has_work) return;
  const size_t first = signs.size();
  for (const auto find : {find_chains, find_attention_stack, find_bulk}) find(evidence, signs);
  for (size_t i = first; i < signs.size() && evidence.program.functions.size() == 1; ++i)
    signs[i].advice += or_fix_with(evidence.program, "--split 4");
}

}  // namespace modelwhy::coreml
