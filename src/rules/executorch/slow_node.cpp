#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "cost/slow_paths.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

using Cause = SlowPath::Cause;

constexpr Remedy kSplitDepthwise{
    "Split a large depthwise filter by rows into filters of at most 25 taps, and add their "
    "results."};
constexpr Remedy kSubPixel{
    "Upsample with a plain convolution and `pixel_shuffle`; a transposed one whose filter is as "
    "large as its stride equals a 1x1 convolution and that shuffle."};
constexpr Remedy kWidenByFix{
    "A narrow layer has no simple other form; `modelwhy fix` widens one that is not quantized."};

const Remedy& remedy_for_path(Cause cause) {
  return cause == Cause::LargeDepthwise      ? kSplitDepthwise
         : cause == Cause::StridedTransposed ? kSubPixel
                                             : kWidenByFix;
}

std::string describe_cause(Cause cause, size_t count) {
  switch (cause) {
    case Cause::LargeDepthwise:
      return fmt::format("It has no fast kernel for {} of over {} taps.",
                         count_of(count, "depthwise filter"), kMostDepthwiseTaps);
    case Cause::StridedTransposed:
      return fmt::format("In {} it multiplies the zeros between the pixels too.",
                         count_of(count, "strided transposed convolution"));
    case Cause::FewChannels:
      break;
  }
  return fmt::format("In {} with very few output channels, most vector lanes idle.",
                     count_of(count, "convolution"));
}

std::optional<Finding> find_slow_node(const Context& context) {
  const auto path_of = [&](const Op& op) { return slow_path_of(context.graph, op); };
  Finding finding{.subject = "convolutions that XNNPACK runs on a slow path",
                  .ops = context.select([&](const Op& op) { return path_of(op).has_value(); })};
  std::map<Cause, size_t> counts;
  for (const OpId id : finding.ops) {
    if (const auto path = path_of(context.graph.ops[id])) ++counts[path->cause];
  }
  finding.message = "XNNPACK takes these, but runs them far below its usual rate.";
  for (const auto& [cause, count] : counts) {
    finding.message += " " + describe_cause(cause, count);
    advise(finding, remedy_for_path(cause));
  }
  return finding;
}

}  // namespace

const Rule kSlowNode = {
    {"slow-node", "ExecuTorch", "A delegated convolution has a form that XNNPACK runs slowly.",
     "Three forms are delegated without complaint and are still slow. A depthwise filter of over "
     "25 taps, such as 7x7, runs as one tiny matmul for each channel. A transposed convolution "
     "with a stride does the work of a plain one at its output's size. A layer with up to four "
     "output channels fills only part of a vector tile. This was seen with ExecuTorch 1.6 on x86.",
     "Keep depthwise filters to 25 taps, and upsample with a convolution and `pixel_shuffle`.",
     "Splits large depthwise filters, turns transposed convolutions into sub-pixel ones, and "
     "computes neighbouring outputs of a narrow layer together. Quantized layers are left."},
    find_slow_node};

}  // namespace modelwhy::executorch_rules
