#include "traces/executorch/match.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/work.h"
#include "base/text.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "traces/executorch/alignment.h"
#include "traces/executorch/op_times.h"
#include "traces/executorch/vulkan_events.h"

namespace modelwhy::executorch {
namespace {

using Ops = std::vector<const Op*>;

Step::Sort sort_of(const Op& op) {
  if (!op.is_kernel()) return Step::Sort::Delegate;
  return op.kind == Kind::Jump   ? Step::Sort::Jump
         : op.kind == Kind::Move ? Step::Sort::Move
         : op.kind == Kind::Free ? Step::Sort::Free
                                 : Step::Sort::Kernel;
}

bool is_same(const Step& step, const Op& op) {
  if (step.sort != sort_of(op)) return false;
  return step.kernel.empty() || op.name.ends_with("::" + step.kernel);
}

// Only the generated wrappers of kernels log their name.
bool may_be_unnamed(const Op& op) {
  return sort_of(op) == Step::Sort::Kernel &&
         (is_prim_op(op.name) || !op.name.starts_with("aten::"));
}

std::string describe_step(const Step& step) {
  if (!step.kernel.empty()) return step.kernel;
  return step.sort == Step::Sort::Delegate ? "a delegate call" : "another sort of instruction";
}

// XNNPACK drops, adds and rewrites small nodes, but keeps nearly every product and its type.
std::string unlike_nodes(const Step& step, const Ops& nodes, const Graph& method, bool may_be_cut) {
  struct Census {
    int64_t products = 0;
    int64_t quantized = 0;
    int64_t convolutions = 0;
  } traced, held;
  for (const Step::Inner& event : step.inner) {
    if (event.name.find(" #") == std::string::npos) return "the events of another delegate";
    const auto mentions = [&](const char* word) {
      return event.name.find(word) != std::string::npos;
    };
    if (!mentions("onvolution") && !mentions("Fully Connected") && !mentions("Matrix Multiply"))
      continue;
    ++traced.products;
    traced.quantized += mentions(", Q") ? 1 : 0;
    traced.convolutions += mentions("onvolution") ? 1 : 0;
  }
  for (const Op* node : nodes) {
    if (!is_matmul_or_conv(node->kind)) continue;
    ++held.products;
    held.quantized += method[node->inputs.at(1)].quantization ? 1 : 0;
    held.convolutions += node->kind == Kind::Convolution ? 1 : 0;
  }
  const int64_t slack = held.products / 20;
  const auto differs = [&](int64_t Census::*count) {
    return traced.*count > held.*count + slack ||
           (!may_be_cut && traced.*count < held.*count - slack);
  };
  if (differs(&Census::products) || differs(&Census::quantized) ||
      traced.convolutions > held.convolutions) {
    const auto text = [](const Census& census) {
      return fmt::format(
          "{} ({} quantized, {})",
          count_of(census.products, "matmul or convolution", "matmuls and convolutions"),
          census.quantized, count_of(census.convolutions, "convolution"));
    };
    return fmt::format("{}, not {}", text(traced), text(held));
  }
  // A join is a copy for each part, and a product may get a packing operator.
  if (step.inner.size() <= (kMaxConcatInputs + 1) * nodes.size()) return "";
  return fmt::format("{} for {}", count_of(step.inner.size(), "operator"),
                     count_of(nodes.size(), "node"));
}

std::string unlike_shaders(const Step& step, const Ops& nodes, bool may_be_cut) {
  bool names_ops = false;
  for (const Step::Inner& event : step.inner) {
    const std::optional<VulkanEvent> known = vulkan_event_of(event.name);
    if (!known && event.name.find(" #") != std::string::npos) return "the events of XNNPACK";
    names_ops = names_ops || (known && !known->op.empty());
  }
  if (!names_ops) return "";
  const std::optional<std::vector<Owners>> owners = align_vulkan_events(nodes, step.inner);
  if (!owners) return "the shaders of other ops";
  std::vector<bool> has_run(nodes.size());
  for (const auto& [first, last] : *owners) {
    if (last == first + 1) has_run[first] = true;
  }
  for (size_t i = 0; i < nodes.size() && !may_be_cut; ++i) {
    if (is_matmul_or_conv(nodes[i]->kind) && !has_run[i])
      return fmt::format("no shader for node {}, {}", nodes[i]->node, nodes[i]->name);
  }
  return "";
}

// The Inspector's table keeps the order of the steps, but not their numbers or the unnamed ones.
void number_steps(Route& route, const OpsByInstruction& ops_at, bool branches) {
  auto next = ops_at.begin();
  for (Step& step : route.steps) {
    while (next != ops_at.end() && !is_same(step, *next->second[0]) &&
           (branches || may_be_unnamed(*next->second[0])))
      ++next;
    step.instruction = next == ops_at.end() ? INT32_MAX : next++->first;
  }
}

}  // namespace

std::string match_route(Route& route, const Graph& method) {
  if (route.steps.empty()) return "";  // only whole calls were traced
  const OpsByInstruction ops_at = ops_by_instruction(method);
  const bool branches = std::ranges::count(method.ops, Kind::Jump, &Op::kind) > 0;
  const bool is_numbered = route.steps[0].instruction >= 0;
  if (!is_numbered) number_steps(route, ops_at, branches);
  for (const Step& step : route.steps) {
    const auto found = ops_at.find(step.instruction);
    if (found == ops_at.end())
      return fmt::format("it runs {} past the {} of {}", describe_step(step),
                         count_of(ops_at.size(), "instruction"), method.name);
    const Op& op = *found->second[0];
    if (!is_same(step, op))
      return fmt::format("at instruction {} it runs {}, where {} has {}", step.instruction,
                         describe_step(step), method.name,
                         op.is_kernel() ? op.name : "a delegate call");
    const bool may_be_cut = !route.is_whole && &step == &route.steps.back();
    if (!is_in_open_call(op) || step.inner.empty()) continue;
    const std::string events = op.is_xnnpack()
                                   ? unlike_nodes(step, found->second, method, may_be_cut)
                                   : unlike_shaders(step, found->second, may_be_cut);
    if (!events.empty())
      return fmt::format("the {} call at instruction {} of {} shows {}",
                         op.is_xnnpack() ? "XNNPACK" : "Vulkan", step.instruction, method.name,
                         events);
  }
  if (branches || !route.is_whole) return "";
  for (auto rest = ops_at.upper_bound(route.steps.back().instruction); rest != ops_at.end();
       ++rest) {
    if (is_numbered || !may_be_unnamed(*rest->second[0]))
      return fmt::format("it ends after {} of the {} of {}", route.steps.back().instruction + 1,
                         count_of(ops_at.size(), "instruction"), method.name);
  }
  return "";
}

size_t unmatched_nodes(const Route& route, const Graph& method) {
  const OpsByInstruction ops_at = ops_by_instruction(method);
  size_t count = 0;
  for (const Step& step : route.steps) {
    const Ops& nodes = ops_at.at(step.instruction);
    if (!nodes[0]->is_xnnpack() || step.inner.empty()) continue;
    const std::vector<int> owners = align_operators(nodes, step.inner);
    std::set<int> matched(owners.begin(), owners.end());
    matched.erase(-1);
    count += nodes.size() + step.inner.size() - 2 * matched.size();
  }
  return count;
}

}  // namespace modelwhy::executorch
