#include <fmt/format.h>

#include "base/text.h"
#include "passes/multiply_sum.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

std::optional<Finding> find_matmul_as_multiply(const Evidence& evidence) {
  Finding finding;
  size_t products = 0;
  for (const OpId id : evidence.select([](const Op&) { return true; })) {
    const Op* multiply =
        passes::match_multiply_sum(evidence.graph, evidence.flow, evidence.graph.ops[id]);
    if (multiply == nullptr) continue;
    ++products;
    finding.ops.insert(finding.ops.end(), {evidence.id_of(*multiply), id});
  }
  finding.subject =
      fmt::format("{} spelled as multiply and sum", count_of(products, "matrix product"));
  finding.message = fmt::format(
      "A broadcast multiply followed by a sum is a matrix product. Spelled that way, every partial "
      "result of {} is written and read back{}, and the sums run on a plain kernel.",
      count_of(products, "product"), evidence.traffic_of(finding.ops));
  return finding;
}

}  // namespace

const Rule kMatmulAsMultiply = {
    {"matmul-as-multiply", "ExecuTorch", "A matrix product is spelled as multiply and sum.",
     "`(w * x).sum(-1)` stores every partial product before adding them up. It is sometimes "
     "written to get around an undelegated "
     "`mm`, but XNNPACK takes only the multiply.",
     "Use `nn.Linear`, or `F.linear(x, w)` with `w` a parameter of its own; for two activations, "
     "`torch.bmm`. Lower with "
     "`to_edge_transform_and_lower`, not the older `to_edge` and `to_backend`.",
     "Replaces each pair by one XNNPACK product."},
    find_matmul_as_multiply};

}  // namespace modelwhy::executorch_rules
