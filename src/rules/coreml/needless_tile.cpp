#include <algorithm>

#include "passes/coreml/matchers.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

Signs find_needless_tile(const Context& context) {
  const std::vector<OpId> ops = context.select([&](const Node& node, const Placement&) {
    if (!is_stretching_tile(node)) return false;
    const ValueId tiled = node.op().outputs[0];
    const auto& readers = context.flow.consumers(tiled);
    const auto has_whole_operand = [&](OpId id) {
      const Node user = context.node(id);
      return broadcasts(user) &&
             user.shape(user.op().input("x") == tiled ? "y" : "x") == user.output().shape;
    };
    return !readers.empty() && std::ranges::all_of(readers, has_whole_operand);
  });
  Loss loss{0, context.share_of(ops)};
  constexpr double kLeastShare = 0.01;
  if (loss.share < kLeastShare || context.is_tiny()) return {};
  double bytes = 0;
  for (const OpId id : ops) {
    bytes += bytes_in(context.node(id).output());
    loss.ms = loss.ms.value_or(0) + context.plan.ops[id].time_ms.value_or(0);
  }
  return {{.severity = severity_of(loss),
           .certainty = Certainty::Likely,
           .headline = fmt::format("{} copy what could be broadcast", count_of(ops.size(), "tile")),
           .message = fmt::format(
               "Each call writes {} of copies in {}, for ops that could read the original.",
               format_bytes(bytes), count_of(ops.size(), "tile")),
           .evidence = "The copies are in the file. Whether Core ML fuses them away is not known.",
           .advice = "Leave out the `repeat` or `expand` before an elementwise op, which "
                     "broadcasts by itself.",
           .code = "y = x * scale[:, :, None, None]  # with no .repeat(1, 1, height, width)",
           .ops = ops,
           .loss = loss,
           .fixable = is_editable(context, ops[0])}};
}

}  // namespace

const Rule kNeedlessTile = {
    {"needless-tile", "Core ML", "A tensor is tiled for an op that could broadcast it.",
     "A scale that is repeated to the size of an image is written whole on every call "
     "([report](https://github.com/facefusion/facefusion/pull/1204)).",
     "Let the op broadcast.", "Gives the op the original."},
    find_needless_tile};

}  // namespace modelwhy::coreml
