#include <fmt/format.h>

#include "base/text.h"
#include "passes/lower/multiply_sum.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

std::optional<Finding> find_matmul_as_multiply(const Context& context) {
  Finding finding;
  size_t products = 0;
  double bytes = 0;
  bool is_sized = true;
  for (const OpId id : context.select([](const Op&) { return true; })) {
    const Op* multiply =
        passes::match_multiply_sum(context.graph, context.flow, context.graph.ops[id]);
    if (multiply == nullptr) continue;
    ++products;
    const Value& partial = context.at_size[multiply->outputs[0]];
    bytes += static_cast<double>(partial.bytes());
    is_sized = is_sized && !partial.dynamic;
    finding.ops.insert(finding.ops.end(), {context.id_of(*multiply), id});
  }
  finding.subject = fmt::format("{} written as multiply and sum", count_of(products, "matmul"));
  finding.message = fmt::format(
      "A broadcast multiply followed by a sum is a matmul. Written that way, {} write and read "
      "back {} on each call, and the sums run on a CPU kernel.",
      count_of(products, "matmul"), is_sized ? format_bytes(bytes) : "every partial result");
  return finding;
}

}  // namespace

const Rule kMatmulAsMultiply = {
    {"matmul-as-multiply", "ExecuTorch", "A matmul is written as multiply and sum.",
     "`(w * x).sum(-1)` stores every partial product before adding them up. It is sometimes "
     "written to get around an undelegated "
     "`mm`, but XNNPACK takes only the multiply.",
     "Use `nn.Linear`, or `F.linear(x, w)` with `w` a parameter of its own; for two activations, "
     "`torch.bmm`. Lower with "
     "`to_edge_transform_and_lower`, not the older `to_edge` and `to_backend`.",
     "Replaces each pair by one XNNPACK matmul."},
    find_matmul_as_multiply};

}  // namespace modelwhy::executorch_rules
