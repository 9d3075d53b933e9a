#include "rewrite/choices.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ir/ops/views.h"

namespace modelwhy::passes {
namespace {

// At its largest size.
Graph region_as_method(const Graph& graph, const std::vector<const Op*>& region) {
  Graph method{.name = "forward"};
  std::map<ValueId, ValueId> ids;
  const auto id_of = [&](ValueId id, Storage storage) {
    if (ids.contains(id)) return ids.at(id);
    const Value& old = graph[id];
    const bool is_weight = old.is_constant() || old.storage == Storage::External;
    const ValueId made = method.add({.dtype = old.dtype,
                                     .shape = old.shape,
                                     .quantization = old.quantization,
                                     .storage = is_weight ? Storage::Constant : storage,
                                     .data = is_weight ? old.data : Bytes()});
    if (method[made].storage == Storage::Input) method.inputs.push_back(made);
    return ids[id] = made;
  };
  for (const Op* old : region) {
    Op& op = method.ops.emplace_back(*old);
    for (ValueId& input : op.inputs) input = id_of(input, Storage::Input);
    for (ValueId& output : op.outputs) output = id_of(output, Storage::Computed);
    op.payload = nullptr;
    op.instruction = op.node = -1;
  }
  method.outputs = {method.ops.back().result()};
  return method;
}

}  // namespace

std::optional<size_t> choose(Rewriter& r, const std::vector<const Op*>& region,
                             std::string_view what, std::vector<Form> forms) {
  if (forms.empty()) return {};
  const Op& last = *region.back();
  const ChoicePoint point{
      last.origin, fmt::format("{} [{}] -> [{}]", what, fmt::join(r[last.operand()].shape, ","),
                               fmt::join(r[last.result()].shape, ","))};
  const Plan& plan = r.options().plan;
  if (plan.empty()) {
    r.ledger().offers.push_back(
        {point, r.ledger().running->name, std::move(forms), region_as_method(r.graph(), region)});
    return {};
  }
  const auto planned = plan.find(point);
  if (planned == plan.end()) return {};
  const auto form = std::ranges::find(forms, planned->second, &Form::name);
  if (form == forms.end()) return {};
  r.ledger().chosen.insert(*planned);
  return form - forms.begin();
}

std::string describe_convolution(const Op& node) {
  const Window rows = ConvolutionOp{node}.window(1);
  const Window columns = ConvolutionOp{node}.window(2);
  return fmt::format("convolution {}x{}", rows.taps, columns.taps);
}

}  // namespace modelwhy::passes
