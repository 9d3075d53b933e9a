#include "rules/executorch/rule.h"
#include "rules/vulkan/rule.h"

namespace modelwhy::vulkan_rules {

// The one rule for kernels and XNNPACK that holds for any backend, and needs to see the nodes.
std::optional<Finding> find_steady_input(const Context& context) {
  const executorch_rules::Rule& rule = executorch_rules::kUnchangedInput;
  const Graph& at_bounds = context.model.method(context.graph.name);
  std::optional<Finding> finding = rule.find({.model = context.model,
                                              .graph = at_bounds,
                                              .at_size = context.graph,
                                              .flow = Dataflow(at_bounds),
                                              .times = context.times,
                                              .workload = context.workload,
                                              .fixed = at_bounds,
                                              .claimed = context.claimed});
  if (!finding) return {};
  finding->id = rule.doc.id;
  finding->severity = finding->certainty == Certainty::Suspected ? Severity::Note : Severity::High;
  finding->advice =
      "Do this work once, at the end of the encoder or in a method of its own, and pass the "
      "results "
      "in as inputs. Vulkan copies them to the GPU in each call, which as a rule costs less.";
  return finding;
}

}  // namespace modelwhy::vulkan_rules
