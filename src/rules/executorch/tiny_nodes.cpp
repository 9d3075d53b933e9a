#include <fmt/format.h>

#include <algorithm>

#include "analysis/work.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr size_t kLeastTinyNodes = 200;  // fewer take under 0.05 ms on a Zen 5

std::optional<Finding> find_tiny_nodes(const Context& context) {
  Finding finding{.ops = context.select([&](const Op& op) {
    return op.is_xnnpack() &&
           work_of(context.at_size, context.at_size.ops[context.id_of(op)]).bytes <=
               kMostBytesOnOneThread;
  })};
  if (finding.ops.size() < kLeastTinyNodes) return {};
  const auto nodes = std::ranges::count_if(context.graph.ops, &Op::is_xnnpack);
  const double setup_ms = overhead_of(context.graph, context.times).of_nodes_ms;
  finding.time_ms = context.time_of(finding.ops) +
                    setup_ms * static_cast<double>(finding.ops.size()) / static_cast<double>(nodes);
  finding.subject = fmt::format("{} tiny nodes", finding.ops.size());
  finding.message =
      fmt::format("{} nodes each read and write {} or less, and take longer to set up than to run.",
                  finding.ops.size(), format_bytes(kMostBytesOnOneThread));
  return finding;
}

}  // namespace

const Rule kTinyNodes = {
    {"tiny-nodes", "ExecuTorch", "Hundreds of XNNPACK nodes each do almost nothing.",
     "On every call, XNNPACK works out the sizes of each node and sets it up anew. For a few "
     "hundred numbers that takes longer than the arithmetic. An unrolled RNN has such nodes, and "
     "so has a Python loop over rows or heads. The finding counts their time, and their part of "
     "the time that delegate calls spend outside their nodes.",
     "Replace a loop over rows or heads with one op on the whole tensor. Where each step needs "
     "the last one's result, as in an RNN, give a call several sequences at once.",
     ""},
    find_tiny_nodes};

}  // namespace modelwhy::executorch_rules
