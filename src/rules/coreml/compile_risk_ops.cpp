#include <algorithm>

#include "cost/coreml/work.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "rules/coreml/compile_risks.h"

namespace modelwhy::coreml {
namespace {

// Each threshold is the smallest figure in a report; the signs quote them.
constexpr int64_t kSlowKernel = 13;
constexpr int64_t kRefusedAverageWindow = 28;

constexpr double kHugeActivationBytes = 200e6;

// The compiler sees only what the Neural Engine accepts.
template <typename Predicate>
std::vector<OpId> accepted(const Context& context, Predicate wanted) {
  return context.select(
      [&](const Node& node, const Placement& placed) { return !placed.refusal && wanted(node); });
}

std::string window_of(const Node& node) {
  const auto describe = [&] {
    return fmt::format("window {}, stride {}", format_shape(node.kernel()),
                       std::ranges::max(node.strides()));
  };
  return if_known(describe).value_or("its stride is not known");
}

std::vector<OpId> large_results(const Context& context, double bytes) {
  return accepted(context, [&](const Node& node) {
    return node.family() != Family::Weight && bytes_in(node.output()) >= bytes;
  });
}

void find_pool_strides(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = accepted(context, [](const Node& node) {
    return node.type() == "max_pool" && has_risky_stride(node);
  });
  if (ops.empty()) return;
  const std::string pools =
      fmt::format("{} ({})", count_of(ops.size(), "max pool"), window_of(context.node(ops[0])));
  signs.push_back(
      {.severity = large_results(context, kLargeActivationBytes).empty() ? Severity::Medium
                                                                         : Severity::High,
       .headline =
           fmt::format("The load may hang in the Neural Engine's compiler: suspect the {}", pools),
       .message = fmt::format("The model has {}; Apple advises pool strides of 2 or 4.", pools),
       .evidence = "An upscaler with 8x8 max pools at stride 8 never finished loading on three "
                   "devices, and loaded at once on the "
                   "CPU and GPU; the cause was never confirmed.",
       .advice = "Use a cascade of smaller pools, which gives the same maximum.",
       .code = "x = F.max_pool2d(F.max_pool2d(x, 4), 2)  # for F.max_pool2d(x, 8)",
       .ops = ops,
       .fixable = any_repaired(context, ops, [&](const Node& node) {
         return has_cascade(node, context.chip.limits);
       })});
}

void find_average_windows(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = accepted(context, [](const Node& node) {
    return node.type() == "avg_pool" && std::ranges::max(node.kernel()) >= kRefusedAverageWindow;
  });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = Severity::Medium,
       .headline = "A large average pool may be refused by the Neural Engine",
       .message = fmt::format("The model has {} ({}).", count_of(ops.size(), "large average pool"),
                              window_of(context.node(ops[0]))),
       .evidence = "A 28x28 average pool was refused in 2020, in a NeuralNetwork; the largest "
                   "tried on an M4 is 14x14.",
       .advice = std::string(kSmallAveragesAdvice),
       .code = std::string(small_averages_code(context.node(ops[0]))),
       .ops = ops});
}

void find_conv_strides(const Context& context, Signs& signs) {
  const auto has_slow_stride = [](const Node& node) {
    const auto is_slow = [](int64_t stride) {
      return stride == 5 || stride == 7 || stride == 10 || stride == 11;
    };
    return node.type() == "conv" && std::ranges::any_of(node.strides(), is_slow);
  };
  const std::vector<OpId> ops = accepted(context, has_slow_stride);
  if (ops.empty()) return;
  const Node first = context.node(ops[0]);
  // The reports are of images. Speech models have such strides along one axis.
  const bool is_as_reported = std::ranges::any_of(ops, [&](OpId id) {
    return std::ranges::count_if(context.node(id).strides(),
                                 [](int64_t stride) { return stride > 1; }) > 1;
  });
  // At stride 1 a large kernel is a suspect itself.
  const bool may_slice =
      first.kernel().size() <= 2 && std::ranges::max(first.kernel()) < kSlowKernel;
  const char* sliced = first.kernel().size() == 1
                           ? "y = F.conv1d(x, weight, bias, 1, padding)[..., ::stride]"
                           : "y = F.conv2d(x, weight, bias, 1, padding)[..., ::stride, ::stride]";
  signs.push_back(
      {.severity = is_as_reported ? Severity::Medium : Severity::Low,
       .certainty = is_as_reported ? Certainty::Likely : Certainty::Suspected,
       .headline = fmt::format("A convolution at stride {} may take minutes to compile",
                               std::ranges::max(first.strides())),
       .message = fmt::format(
           "The model has {} ({}); Apple advises strides with only the factors 2 and 3.",
           count_of(ops.size(), "convolution"), window_of(first)),
       .evidence = "One 2-D convolution took over 5 minutes to load at strides 5 and 7, 30 s at 10 "
                   "and 11, and under 10 s at others.",
       .advice = may_slice
                     ? "Choose another stride, or convolve at stride 1 and slice, which gives "
                       "the same result for more work."
                     : "Choose a stride such as 4, 6 or 8, and train again.",
       .code = may_slice ? sliced : "",
       .ops = ops});
}

void find_wide_strides(const Context& context, Signs& signs) {
  // The reported one was typed fp32, so this is not only for what is accepted.
  const std::vector<OpId> ops =
      context.select([](const Node& node, const Placement&) { return has_wide_stride(node); });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = Severity::Medium,
       .headline = fmt::format("A transposed convolution at stride {} may fail to load",
                               std::ranges::max(context.node(ops[0]).strides())),
       .message =
           fmt::format("The model has {} ({}).", count_of(ops.size(), "transposed convolution"),
                       window_of(context.node(ops[0]))),
       .evidence = "One with kernel and stride 16x1 failed to load on an iPhone. The largest "
                   "stride recorded on an M4 is 8.",
       .advice = "Compute the phases as channels of a plain convolution, and interleave them.",
       .ops = ops,
       .fixable = any_repaired(context, ops, [](const Node& node) {
         return build::is_fixed(node) && node.tensor("weight").is_constant();
       })});
}

void find_conv_kernels(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = accepted(context, [](const Node& node) {
    return node.type() == "conv" && node.kernel().size() > 1 &&
           std::ranges::min(folded_kernel(node)) >= kSlowKernel;
  });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = Severity::Medium,
       .certainty = Certainty::Likely,
       .headline = "A large convolution kernel may take minutes to compile",
       .message = fmt::format("The model has {} with a large kernel ({}).",
                              count_of(ops.size(), "convolution"), window_of(context.node(ops[0]))),
       .evidence = "On an M4, one 13x13 convolution took up to 23 s to load, and one "
                   "of 16x16 over 200 s and 11.7 GB.",
       .advice = std::string(kNarrowKernelsAdvice),
       .code = std::string(narrow_kernels_code(context.node(ops[0]))),
       .ops = ops});
}

void find_large_activations(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = large_results(context, kLargeActivationBytes);
  if (ops.empty()) return;
  const Value& largest =
      context
          .node(*std::ranges::max_element(
              ops, {}, [&](OpId id) { return bytes_in(context.node(id).output()); }))
          .output();
  const std::string size = format_bytes(bytes_in(largest));
  signs.push_back(
      {.severity = bytes_in(largest) >= kHugeActivationBytes ? Severity::Medium : Severity::Low,
       .headline =
           fmt::format("Activations of up to {} may defeat the Neural Engine's compiler", size),
       .message = fmt::format("Single activations reach {} ({}), beside {} of weights.", size,
                              largest.describe(), format_bytes(weight_bytes(context.program))),
       .evidence = "Activations of hundreds of MB went with a compile error in one report, and of "
                   "79 MB with a hang.",
       .advice = "Convert at a smaller tile or length, and run the input in pieces.",
       .ops = ops});
}

}  // namespace

void find_risky_ops(const Context& context, Signs& signs) {
  for (const auto find : {find_pool_strides, find_conv_strides, find_wide_strides,
                          find_conv_kernels, find_average_windows, find_large_activations})
    find(context, signs);
}

}  // namespace modelwhy::coreml
