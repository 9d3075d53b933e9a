// The other side of executorch/refusal.cpp: what to write in place of an op that stays a kernel.

#include "rules/executorch/forms.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "formats/executorch/refusal.h"
#include "passes/simplify/row_writes.h"
#include "rewrite/facts/match.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr Remedy kWeightOnTheRight{
    "For `w @ x`, write `F.linear(x.T, w).T`, or `F.linear(x, w)` if x is a vector. Lower with "
    "`to_edge_transform_and_lower`, not the older `to_edge` and `to_backend`."};
constexpr Remedy kBatchedMatmul{
    "For a matmul of two activations, give both a batch axis with `view`, and call `torch.bmm`."};
constexpr Remedy kSlicesOfDepth{
    "Write a 3-D convolution as a sum of 2-D ones, one for each depth slice of its filter, with "
    "depth as the batch axis."};
constexpr Remedy kScalarsAsTensors{
    "For arithmetic with a scalar, add `ReplaceScalarWithTensorArgPass()` to `transform_passes`.",
    "from executorch.backends.transforms.replace_scalar_with_tensor import (\n"
    "    ReplaceScalarWithTensorArgPass)"};
constexpr Remedy kPowerAsProducts{
    "Write a power with multiplies and roots, such as `x * x * x` or `x.rsqrt()`."};
constexpr Remedy kReductionAsLayer{
    "For a sum or a mean, put the axis last and write `F.linear(x, w)`, with w a buffer of one "
    "row that holds 1 or 1/n."};
constexpr Remedy kSoftmaxLast{
    "For a softmax, write `x.transpose(axis, -1).softmax(-1).transpose(axis, -1)`."};
constexpr Remedy kPadBeforePool{"Pad with `F.pad` first, and pool without padding."};
constexpr Remedy kNoCeilMode{
    "Pool without `ceil_mode`; that changes nothing at sizes where the last window is whole."};
constexpr Remedy kAlphaAsProduct{"In place of an alpha, write `a + b * alpha`."};
constexpr Remedy kReciprocalAsDivision{
    "For `1 / x`, write `one / x`, with one a buffer that holds 1."};
constexpr Remedy kAddedMask{
    "Build attention's mask once, as floats of 0 and -inf, and add it to the scores in place of "
    "`masked_fill` or a boolean mask."};
constexpr Remedy kEnableBf16{
    "Export in fp32 or fp16, or lower with `XnnpackPartitioner(enable_bf16=True)`."};
constexpr Remedy kNoDoubles{"Compute in fp32, not in float64."};
constexpr Remedy kFewerAxes{"Merge axes with `view`, so that no tensor has more than 6."};
constexpr Remedy kWholePartitioner{
    "Lower with `to_edge_transform_and_lower` and a plain `XnnpackPartitioner()`, not the older "
    "`to_edge` and `to_backend`."};

constexpr Remedy kDropIdleExpands{
    "Lower with `transform_passes=get_transform_passes()`, which drops the expands that export "
    "puts around a matmul.",
    "from executorch.backends.xnnpack.utils.configs import get_transform_passes"};
constexpr Remedy kBroadcast{"Let ops broadcast in place of `expand` and `repeat`."};
constexpr Remedy kUnrepeatedHeads{
    "In grouped-query attention, view each group of heads as more rows of queries, and leave the "
    "keys and values unrepeated."};
constexpr Remedy kUpdateInPlace{
    "To update a cache in place, export with `ExecutorchBackendConfig(run_reinplace_pass=True)`."};
constexpr Remedy kStackRows{"Collect the rows in a list and call `torch.stack` once."};
constexpr Remedy kViewNotSqueeze{"Use `view` in place of `squeeze` and `unsqueeze`."};
constexpr Remedy kSliceNotSelect{
    "Use slices, such as `x[:, i : i + 1]`, in place of an index, `split` or `chunk`."};

// By words of the reason for a refusal.
constexpr std::pair<std::string_view, const Remedy*> kFormsByReason[] = {
    {"enable_bf16", &kEnableBf16},
    {"works on f64", &kNoDoubles},
    {"more than 6 axes", &kFewerAxes},
    {"on the left", &kWeightOnTheRight},
    {"3-D convolution", &kSlicesOfDepth},
    {"count_include_pad", &kPadBeforePool},
    {"ceil_mode", &kNoCeilMode},
    {"its alpha", &kAlphaAsProduct},
    {"not over the last axis", &kSoftmaxLast}};

bool is_state(const Context& context, ValueId id) {
  return context.graph[context.flow.root(id)].storage == Storage::State;
}

const Remedy* form_of_copy(const Context& context, const Op& op) {
  const Value& input = context.graph[op.inputs[0]];
  const Value& output = context.graph[op.outputs[0]];
  if (op.kind == Kind::Expand) {
    if (op.type == "expand_copy" && input.shape == output.shape) return &kDropIdleExpands;
    // [batch, heads, 1, slots, head size] gets more than one along its middle axis.
    const bool repeats_heads = !context.attentions.empty() && input.rank() == 5 &&
                               output.rank() == 5 && input.shape[2] < output.shape[2];
    return repeats_heads ? &kUnrepeatedHeads : &kBroadcast;
  }
  const OpId maker = context.flow.producer(op.inputs.back());
  const Op& write = op.type == "copy_" && maker != kNoOp ? context.graph.ops[maker] : op;
  if (write.type == "index_put" && is_state(context, op.inputs[0])) return &kUpdateInPlace;
  if (op.type == "squeeze_copy" || op.type == "unsqueeze_copy") return &kViewNotSqueeze;
  // The partitioner takes no slice of a dynamic shape.
  const bool could_be_slice = op.kind == Kind::Slice && op.type != "slice_copy" && !input.dynamic;
  return could_be_slice && passes::is_plain_float(input) ? &kSliceNotSelect : nullptr;
}

bool fills_in_mask(const Context& context, const Op& op) {
  constexpr double kLeastFiller = -1e4;
  return op.kind == Kind::Where && std::ranges::any_of(op.inputs, [&](ValueId input) {
           return passes::uniform_value(context.graph, context.flow, input).value_or(0) <=
                  kLeastFiller;
         });
}

bool has_half_exponent(const Op& op) {
  const Attr* exponent = op.find("exponent");
  return exponent != nullptr && exponent->is_number() &&
         std::fmod(2 * exponent->as_number(), 1) == 0;
}

const Remedy* form_of(const Context& context, const Op& op) {
  if (!op.is_kernel() || op.inputs.empty() || op.outputs.empty() || op.kind >= Kind::View)
    return nullptr;
  if (passes::match_row_write(context.graph, context.flow, op)) return &kStackRows;
  if (op.moves_bytes()) return form_of_copy(context, op);
  const std::string reason = executorch::refusal(context.graph, context.flow, op);
  if (reason.empty()) return &kWholePartitioner;
  for (const auto& [words, form] : kFormsByReason) {
    if (reason.find(words) != std::string::npos) return form;
  }
  if (fills_in_mask(context, op)) return &kAddedMask;
  if (!passes::is_plain_float(context.graph[op.inputs[0]])) return nullptr;
  if (op.kind == Kind::Binary && op.name.ends_with(".Scalar_out") && op.type != "rsub")
    return &kScalarsAsTensors;
  if ((op.type == "mm" || op.kind == Kind::Linear) && reason.ends_with("computed at run time"))
    return &kBatchedMatmul;
  if (op.type == "pow" && has_half_exponent(op)) return &kPowerAsProducts;
  if (op.type == "reciprocal") return &kReciprocalAsDivision;
  const bool is_reduction = op.kind == Kind::Reduce && (op.type == "sum" || op.type == "mean");
  // A layer's weight has a fixed length.
  const bool has_fixed_length =
      !context.graph[op.inputs[0]].dynamic || context.graph[op.outputs[0]].dynamic;
  return is_reduction && has_fixed_length ? &kReductionAsLayer : nullptr;
}

}  // namespace

void advise_forms(const Context& context, Finding& finding) {
  constexpr size_t kMostForms = 3;
  constexpr double kLeastPart = 0.1;  // of the finding's time
  std::vector<std::pair<const Remedy*, std::vector<OpId>>> groups;
  for (const OpId id : finding.ops) {
    const Remedy* form = form_of(context, context.graph.ops[id]);
    auto group = std::ranges::find(groups, form, &decltype(groups)::value_type::first);
    if (group == groups.end()) group = groups.insert(group, {form, {}});
    group->second.push_back(id);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [&](const auto& group) { return context.time_of(group.second); });
  groups.resize(std::min(groups.size(), kMostForms));
  const double least_ms = kLeastPart * context.time_of(finding.ops);
  std::vector<OpId> formless;
  for (const auto& [form, ops] : groups) {
    if (form != groups[0].first && context.time_of(ops) < least_ms) break;
    if (form == nullptr) formless = ops;
    if (form != nullptr) advise(finding, *form);
  }
  std::vector<OpId> repaired;
  std::vector<OpId> left;
  for (const OpId id : formless) (context.repaired[id] ? repaired : left).push_back(id);
  const auto tell = [&](const std::vector<OpId>& ops, std::string_view words) {
    if (!ops.empty() && (finding.advice.empty() || context.time_of(ops) >= least_ms))
      advise(finding, {fmt::format("{} {}.", words, context.census(ops))});
  };
  tell(repaired, "Use `modelwhy fix` for");
  tell(left, "No faster form is known for");
}

}  // namespace modelwhy::executorch_rules
