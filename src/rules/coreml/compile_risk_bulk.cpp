#include <algorithm>
#include <cmath>
#include <map>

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
std::vector<OpId> longest_chain(const Context& context, Predicate counts, bool unbroken) {
  const std::vector<Op>& ops = context.program.graph.ops;
  std::vector<size_t> length(ops.size());
  std::vector<OpId> previous(ops.size(), kNoOp);
  for (size_t i = 0; i < ops.size(); ++i) {
    const bool is_counted = counts(family_of(ops[i].type));
    if (context.plan.ops[i].refusal || (unbroken && !is_counted)) continue;
    for (const ValueId input : ops[i].inputs) {
      const OpId source = context.flow.producer(input);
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

struct Bulk {
  Signs signs;
  size_t parts = 2;  // into how many the model must be split

  void add(const std::string& what, std::string evidence, std::vector<OpId> ops,
           double times_over) {
    constexpr double kUneven = 1.25;  // the parts of a split are only about equal
    parts = std::max(parts, static_cast<size_t>(std::ceil(std::min(kUneven * times_over, 1e6))));
    signs.push_back(
        {.severity = Severity::Medium,
         .headline = fmt::format("The first load may be very slow: the model has {}", what),
         .message = fmt::format("The model has {}.", what),
         .evidence = std::move(evidence),
         .ops = std::move(ops)});
  }
};

double times_over(size_t count, size_t limit) {
  return static_cast<double>(count) / static_cast<double>(limit);
}

void find_chains(const Context& context, Bulk& bulk) {
  const auto convs = longest_chain(
      context, [](Family family) { return family == Family::Conv; }, false);
  if (convs.size() >= kCrashingConvChain) {
    bulk.add(fmt::format("a chain of {} convolutions", convs.size()),
             "A chain of 387 convolutions crashed the compiler of an M6.", convs,
             times_over(convs.size(), kCrashingConvChain));
  }
  const auto simple = longest_chain(
      context, [](Family family) { return family == Family::Unary || family == Family::Binary; },
      true);
  if (simple.size() >= kSlowElementwiseChain) {
    bulk.add(fmt::format("a chain of {} elementwise ops", simple.size()),
             "On an M6, chains of 256 and 512 such ops took 13 and 179 s to compile.", simple,
             times_over(simple.size(), kSlowElementwiseChain));
  }
}

// Each stage is compiled alone.
void find_attention_stack(const Context& context, Bulk& bulk) {
  std::map<const Stage*, std::pair<double, std::vector<OpId>>> stacks;
  for (const Attention& attention : attentions_in(context)) {
    if (attention.queries < kLongQueries || context.plan.ops[attention.op].refusal) continue;
    auto& stack = stacks[context.program.stage_of(attention.op)];
    stack.first += attention.scores;
    stack.second.push_back(attention.op);
  }
  std::erase_if(stacks, [](const auto& stack) { return stack.second.second.size() < 2; });
  if (stacks.empty()) return;
  const auto& [scores, ops] = std::ranges::max_element(stacks, {}, [](const auto& stack) {
                                return stack.second.first;
                              })->second;
  if (scores < kManyScores) return;
  const auto count = static_cast<double>(ops.size());
  const double in_a_part = std::max(std::ceil(kManyScores * count / scores) - 1, 1.0);
  bulk.add(fmt::format("{} attention ops over long sequences, with {} scores", ops.size(),
                       format_count(scores)),
           "One to four attention blocks of 1,500 tokens took 4, 15, 36 and 61 s to load in 2023.",
           ops, 0);
  bulk.parts = std::max(bulk.parts, static_cast<size_t>(std::ceil(count / in_a_part)));
}

void find_bulk(const Context& context, Bulk& bulk) {
  size_t most_ops = 0;
  for (const Stage& stage : context.program.stages)
    most_ops = std::max(most_ops, planned_ops(context.program, stage).size());
  const std::vector<OpId> einsums =
      context.select([](const Node& node, const Placement&) { return node.type() == "einsum"; });
  if (most_ops >= kManyOps || einsums.size() >= kManyEinsums * context.program.stages.size()) {
    bulk.add(fmt::format("{} ops in one function", most_ops),
             "On an M6, 1,987 ops of an encoder took 47 s to compile, and 7,927 took 182 s.",
             einsums.empty() ? context.heavy_ops() : einsums,
             std::max(times_over(most_ops, kManyOps), times_over(einsums.size(), kManyEinsums)));
  }
  const double bytes = weight_bytes(context.program);
  if (bytes >= kHeavyWeightBytes * static_cast<double>(context.program.stages.size())) {
    bulk.add(fmt::format("{} of weights", format_bytes(bytes)),
             "A model of 667 MB failed to compile, and one of 2.8 billion weights "
             "used the Neural Engine only once it was split.",
             context.heavy_ops(), bytes / kHeavyWeightBytes);
  }
}

// `fix` splits one function at a fixed shape, and keeps the users of a state together.
std::string flags_to_split(const Program& program, size_t parts) {
  const std::vector<Input>& inputs = program.stages.at(0).inputs;
  if (program.functions.size() != 1 || std::ranges::any_of(inputs, &Input::is_state)) return "";
  std::string flags = fmt::format("--split {}", parts);
  if (const auto flexible = std::ranges::find_if(inputs, &Input::is_flexible);
      flexible != inputs.end())
    flags += fmt::format(" --shape {}={}", flexible->name, format_shape(flexible->shape));
  return usable_fix_flags(program, flags);
}

}  // namespace

void find_risky_bulk(const Context& context, Signs& signs) {
  const bool has_work = std::ranges::any_of(
      context.plan.ops, [](const Placement& op) { return op.supported && !op.refusal; });
  if (!has_work) return;
  Bulk bulk;
  for (const auto find : {find_chains, find_attention_stack, find_bulk}) find(context, bulk);
  if (bulk.signs.empty()) return;
  bulk.signs[0].advice = fmt::format(
      "Convert the layers as {} models that each compile alone; one encoder went from 610 s whole "
      "to 170 s in 8 pieces.",
      bulk.parts);
  bulk.signs[0].fix_flags = flags_to_split(context.program, bulk.parts);
  std::ranges::move(bulk.signs, std::back_inserter(signs));
}

}  // namespace modelwhy::coreml
