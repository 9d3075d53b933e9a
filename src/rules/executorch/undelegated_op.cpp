#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/executorch/refusal.h"
#include "rules/executorch/forms.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr double kLeastShare = 0.01;  // of a call, for one type and reason
constexpr size_t kMostReasons = 4;

constexpr Remedy kFallBack{
    "Replace these ops with ones that this backend takes. On a phone or a desktop, you can also "
    "list `XnnpackPartitioner()` after its partitioner, to take what is left."};

// Between two calls of an accelerator, an elementwise op costs less than the cut that it makes.
bool is_cheap_cut(const Context& context, const Op& op) {
  const auto is_call = [](const Op& other) { return other.kind == Kind::Delegate; };
  const std::vector<Op>& ops = context.graph.ops;
  const auto place = ops.begin() + context.id_of(op);
  return op.kind >= Kind::Unary && op.kind <= Kind::Cast &&
         std::any_of(ops.begin(), place, is_call) && std::any_of(place, ops.end(), is_call);
}

std::optional<Finding> find_undelegated_op(const Context& context) {
  std::map<std::string, std::vector<OpId>> by_reason;
  const std::string other = context.other_backend();
  const std::string backend = other.empty() ? "XNNPACK" : other;
  // A custom op is there by choice. It has no faster place to go, and nor has a lookup.
  for (const OpId id : context.select([](const Op& op) {
         return op.is_kernel() && op.pure && op.kind < Kind::View &&
                !op.type.starts_with("embedding");
       })) {
    const Op& op = context.graph.ops[id];
    if (!other.empty() && is_cheap_cut(context, op)) continue;
    std::string reason = other.empty() ? executorch::refusal(context.graph, context.flow, op)
                                       : "the file does not say why " + other + " left it";
    if (reason.ends_with("no rule for " + op.type)) reason = "the partitioner has no rule for it";
    by_reason[fmt::format("{}: {}", op.type,
                          reason.empty() ? "XNNPACK could take it, but was not given it" : reason)]
        .push_back(id);
  }
  std::vector<std::pair<std::string, std::vector<OpId>>> groups(by_reason.begin(), by_reason.end());
  std::erase_if(groups, [&](const auto& group) {
    return context.time_of(group.second) < kLeastShare * context.times.total_ms();
  });
  std::ranges::stable_sort(groups, std::greater(),
                           [&](const auto& group) { return context.time_of(group.second); });

  Finding finding;
  std::vector<std::string> reasons;
  for (const auto& [reason, ops] : groups) {
    finding.ops.insert(finding.ops.end(), ops.begin(), ops.end());
    if (reasons.size() < kMostReasons) reasons.push_back(fmt::format("{} {}.", ops.size(), reason));
  }
  finding.subject = fmt::format("{} that {} did not take ({})", count_of(finding.ops.size(), "op"),
                                backend, context.census(finding.ops));
  finding.message = fmt::format("These run on CPU kernels. {}", join(reasons, " "));
  if (other.empty()) advise_forms(context, finding);
  if (!other.empty()) advise(finding, kFallBack);
  return finding;
}

}  // namespace

const Rule kUndelegatedOp = {
    {"undelegated-op", "ExecuTorch", "A costly op runs on a CPU kernel.",
     "The partitioner refuses an op without a warning, and the file does "
     "not record why. The reason given is worked out from the "
     "partitioner's rules in ExecuTorch 1.6. Times assume the optimized "
     "kernel library; an app that links only the portable "
     "kernels is slower still. In a file for Vulkan, the reasons and remedies are Vulkan's.",
     "Write each op in a form that the partitioner takes: `F.linear(x.T, w).T` for `w @ x`, "
     "`x * x * x` for a cube, or `F.pad` before a pool without padding. With the .pte, `explain` "
     "names the form for each "
     "costly op. Lower with `to_edge_transform_and_lower`, not the older `to_edge` and "
     "`to_backend`.",
     "Lowers the forms that XNNPACK can run and the partitioner refuses, "
     "and composes others from several nodes."},
    find_undelegated_op};

}  // namespace modelwhy::executorch_rules
