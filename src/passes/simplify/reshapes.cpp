// Inside a delegate a reshape is a node, and sometimes a copy. Ops that do not mind the shape read
// the tensor from before it. The reshape then stands after them, where it meets and cancels others.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/cuts.h"
#include "rewrite/facts/match.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

Ints without_leading_ones(Ints shape) {
  shape.erase(shape.begin(), std::ranges::find_if(shape, [](int64_t size) { return size != 1; }));
  return shape;
}

class Sinker {
 public:
  void operator()(Rewriter& r, const Op& op) {
    if (const auto cut = cut_of(r, op)) return sink_past_slice(r, op, *cut);
    const bool is_rowwise = op.kind == Kind::Softmax || op.kind == Kind::Linear;
    const bool is_elementwise =
        op.kind == Kind::Unary || (op.kind == Kind::Binary && !op.is(Xnn::PReLU));
    const Value& result = r[op.result()];
    if (!op.is_xnnpack() || (!is_rowwise && !is_elementwise) || result.dynamic ||
        !is_plain_float(result) || result.elements() == 0)
      return;
    const auto is_large = [&](ValueId input) { return r[input].elements() > 1; };
    const bool takes_any_shape = is_elementwise && std::ranges::count_if(op.inputs, is_large) == 1;
    const auto has_rows = [&](ValueId input) { return r[input].elements() > width_of(r[input]); };
    const bool takes_any_rows = is_elementwise && std::ranges::count_if(op.inputs, has_rows) == 1;
    std::vector<ValueId> inputs = op.inputs;
    for (ValueId& input : std::span(inputs).first(is_rowwise ? 1 : inputs.size())) {
      const ValueId base = as_computed(r, input);
      const bool keeps_rows = takes_any_rows && width_of(r[base]) == width_of(r[input]);
      if (r[base].rank() > 0 &&
          (takes_any_shape || keeps_rows ||
           without_leading_ones(r[base].shape) == without_leading_ones(r[input].shape)))
        input = base;
    }
    if (inputs == op.inputs) return;
    const ValueId made = rebuilt(r, op, inputs);
    r.replace(reshape(r, made, result.shape));
    if (r[made].shape != result.shape) computed_as_[op.result()] = made;
  }

 private:
  void sink_past_slice(Rewriter& r, const Op& op, const Cut& cut) {
    const Ints whole = r[op.operand()].shape;
    const ValueId base = as_computed(r, op.operand());
    if (base == op.operand() || r[op.result()].dynamic || !is_plain_float(r[base]) ||
        without_leading_ones(r[base].shape) != without_leading_ones(whole))
      return;
    const ValueId made =
        slice(r, base, cut.axis + r[base].rank() - whole.size(), cut.start, cut.size);
    r.replace(reshape(r, made, r[op.result()].shape));
    if (r[made].shape != r[op.result()].shape) computed_as_[op.result()] = made;
  }

  // The result of a node that `value` is a reshape of, or else `value`.
  ValueId as_computed(const Rewriter& r, ValueId value) const {
    ValueId base = value;
    const Op* source = r.flow().defining_op(base);
    while (source != nullptr && is_reshaping(*source) && is_rearranging(r.graph(), *source))
      source = r.flow().defining_op(base = source->operand());
    if (source == nullptr || !source->is_xnnpack() || r[base].dynamic) return value;
    return computed_as_.contains(base) ? computed_as_.at(base) : base;
  }

  std::map<ValueId, ValueId> computed_as_;  // so that one sweep carries a reshape down a chain
};

size_t sink_reshapes(Graph& graph, const Options& options, Ledger& ledger) {
  return Rewriter(graph, options, ledger).sweep(Sinker());
}

}  // namespace

const Pass kReshapes = {.info = {.name = "reshapes",
                                 .description = "ops moved ahead of a reshape",
                                 .phase = Phase::Simplify,
                                 .exactness = Exactness::Exact},
                        .body = sink_reshapes};

}  // namespace modelwhy::passes
