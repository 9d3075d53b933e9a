#include "verify/exact.h"

#include "analysis/shapes.h"
#include "analysis/work.h"
#include "base/error.h"
#include "evaluate/reference.h"

namespace modelwhy {

std::vector<Value> exact_results(const Graph& method, const std::vector<Value>& inputs) {
  constexpr double kMostFlops = 2e10;
  constexpr double kMostBytes = 1e9;
  constexpr double kMostBytesOfAnOp = 1e8;  // it holds a few copies, as doubles
  const analysis::SizedMethod sized = analysis::at_size(method, inputs);
  Work total;
  for (const Op& op : sized.graph.ops) {
    const Work work = work_of(sized.graph, op);
    total = {total.flops + work.flops, total.bytes + work.bytes};
    if (total.flops > kMostFlops || total.bytes > kMostBytes || work.bytes > kMostBytesOfAnOp)
      fail("it is too large to evaluate");
  }
  return reference::evaluate(sized.graph, sized.numbers, inputs);
}

}  // namespace modelwhy
