#include <fmt/format.h>

#include "base/text.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

std::optional<Finding> find_no_delegate(const Context& context) {
  if (!context.lacks_partitioner()) return {};
  Finding finding{.subject = "CPU kernels, because nothing is delegated",
                  .ops = context.select([](const Op&) { return true; })};
  finding.message = fmt::format(
      "The file has no delegate, so {} ({}) run on kernels that are mostly reference loops on one "
      "thread.",
      count_of(finding.ops.size(), "op"), context.census(finding.ops));
  return finding;
}

}  // namespace

const Rule kNoDelegate = {
    {"no-delegate", "ExecuTorch", "Nothing is delegated.",
     "The program was exported without a partitioner. ExecuTorch's portable kernels are reference "
     "code, written to run anywhere; "
     "convolution and `addmm` have no faster kernel even in the optimized library. A file with no "
     "delegate because the partitioner "
     "refused every op gets `undelegated-op` or `constant-work` instead.",
     "Lower with `to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])`. Avoid "
     "the older `to_edge` and "
     "`to_backend`, which take linear layers apart before XNNPACK sees them.",
     "Lowers the network to XNNPACK. The app must then link the XNNPACK backend."},
    find_no_delegate};

}  // namespace modelwhy::executorch_rules
