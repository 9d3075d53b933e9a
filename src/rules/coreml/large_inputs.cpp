#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr double kLeastBytes = 4e6;
constexpr double kLeastShare = 0.2;  // the reported case had a quarter

Signs find_large_inputs(const Context& context) {
  const Graph& graph = context.program.graph;
  // With one input there is no cache, and nothing to do but pass it.
  if (graph.inputs.size() < 2 || context.heavy_ops().empty() || context.plan.ops_ms() == 0)
    return {};
  double bytes = 0;
  std::vector<OpId> ops;
  for (const std::vector<ValueId>* side : {&graph.inputs, &graph.outputs}) {
    for (const ValueId id : *side) {
      if (graph[id].sizing.sized) bytes += static_cast<double>(graph[id].bytes());
      if (context.flow.producer(id) != kNoOp) ops.push_back(context.flow.producer(id));
    }
  }
  const double ms = bytes / context.chip.roofline[Device::Cpu].bytes;
  const double share = ms / (ms + context.plan.ops_ms());
  if (bytes < kLeastBytes || share < kLeastShare) return {};
  return {{.message = fmt::format("Each call passes {} in and out, beside little compute. If the "
                                  "caller's arrays are copied, that takes "
                                  "about {} of a call.",
                                  format_bytes(bytes), format_share(share)),
           .evidence = "Copying a cache took 25% of a call in one report, and about 5% with arrays "
                       "backed by an IOSurface, on a newer chip.",
           .advice =
               "Keep a cache in a state (iOS 18), so that it is not passed. Or use fp16 inputs "
               "and outputs, in arrays that you reuse: `MLMultiArray(pixelBuffer:shape:)`, on a "
               "buffer of kCVPixelFormatType_OneComponent16Half.",
           .ops = ops,
           .loss = Loss{ms, share}}};
}

}  // namespace

const Rule kLargeInputs = {
    {"large-inputs", "Core ML", "Inputs and outputs are large beside the work of a call.",
     "A cache that the caller owns crosses into the model at each call, and is copied unless its "
     "memory can be shared "
     "([report](https://github.com/argmaxinc/argmax-oss-swift/pull/130)). The file cannot show "
     "whether the caller shares it, so this is never an alarm.",
     "Keep a cache in a state, or use fp16 arrays backed by an IOSurface."},
    find_large_inputs};

}  // namespace modelwhy::coreml
