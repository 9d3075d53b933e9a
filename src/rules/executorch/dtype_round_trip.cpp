#include <fmt/core.h>

#include "passes/round_trips.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

std::optional<Finding> find(const Evidence& evidence) {
  std::vector<bool> in_trip(evidence.graph.ops.size());
  for (const Op& op : evidence.graph.ops) {
    for (const Op* part : passes::match_round_trip(evidence.graph, evidence.flow, op))
      in_trip[evidence.id_of(*part)] = true;
  }
  Finding finding{.subject = "conversions to another type and back",
                  .ops = evidence.select([&](const Op& op) {
                    return in_trip[evidence.id_of(op)] && op.kind == Kind::Cast;
                  })};
  finding.message = fmt::format(
      "Tensors are converted to another type, at most rearranged, and converted back ({}).",
      evidence.census(finding.ops));
  return finding;
}

}  // namespace

const Rule kDtypeRoundTrip = {
    {"dtype-round-trip", "ExecuTorch", "Tensors are converted to another type and back.",
     "A cast to a wider type and back changes nothing, and nor does a dequantize and a quantize "
     "with the same parameters. "
     "They appear where the quantizer had no rule for an op that only moves elements.",
     "Keep one dtype through the model, and let the quantizer annotate the ops between quantized "
     "layers.",
     "Removes pairs that cancel exactly, and does the rearranging in the narrow type."},
    find};

}  // namespace modelwhy::executorch_rules
