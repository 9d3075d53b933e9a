// An op on a slice may cost less on the whole tensor, with the slice after it. A recurrent cell
// cuts its gates apart and treats several alike, and they are so small that a node costs more to
// start than to run. A pool leaves fewer rows to copy.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/cuts.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostElementsUncut = 4096;  // more would be shared among threads
// Starting a node takes as long as a sigmoid of some 1,500 elements on a Zen 5. A phone's vectors
// are a quarter as wide.
constexpr int64_t kElementsPerNode = 384;

// To slice a pixel takes as long as to pool this many of its channels.
constexpr int64_t kMostChannelsPooled = 48;

// An elementwise node whose operands are the same cut of tensors of one shape, made for it alone.
struct OnCuts {
  Xnn function = Xnn::None;
  std::vector<ValueId> wholes;
  Cut cut;
};

std::optional<OnCuts> on_cuts(const Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Sigmoid, Xnn::Tanh, Xnn::Add, Xnn::Multiply)) return {};
  OnCuts found{.function = function_of(r.graph(), op)};
  for (const ValueId input : op.inputs) {
    const Op* source = r.flow().defining_op(input);
    const auto cut = cut_of(r, source);
    if (!cut || !r.flow().has_one_use(input)) return {};
    const Value& whole = r[source->operand()];
    if (!is_plain_float(whole) || whole.dynamic || whole.elements() > kMostElementsUncut ||
        (!found.wholes.empty() && (*cut != found.cut || whole.shape != r[found.wholes[0]].shape)))
      return {};
    found.wholes.push_back(source->operand());
    found.cut = *cut;
  }
  return found.function == Xnn::None ? std::nullopt : std::optional(found);
}

void cut_after_elementwise(Rewriter& r, const Op& op) {
  const auto own = on_cuts(r, op);
  if (!own) return;
  const Value& whole = r[own->wholes[0]];
  int64_t nodes = 0;
  int64_t idle = whole.elements();
  for (const OpId id : r.flow().consumers(own->wholes[0])) {
    const Op& reader = r.graph().ops[id];
    if (!reader.is(Xnn::StaticSlice) || !r.flow().has_one_use(reader.result())) continue;
    for (const OpId next : r.flow().consumers(reader.result())) {
      const auto other = on_cuts(r, r.graph().ops[next]);
      if (!other || other->function != own->function || other->wholes != own->wholes) continue;
      ++nodes;
      idle -= r[reader.result()].elements();
    }
  }
  if (nodes < 2 || idle > (nodes - 1) * kElementsPerNode) return;
  r.replace(slice(r, rebuilt(r, op, own->wholes), own->cut.axis, own->cut.start, own->cut.size));
}

void cut_after_pool(Rewriter& r, const Op& op) {
  const Op* source = r.flow().defining_op(op.operand());
  const auto cut = cut_of(r, source);
  if (!cut || cut->axis != 3 || !r.flow().has_one_use(op.operand())) return;
  const Value& whole = r[source->operand()];
  const auto shrinks = [&](size_t axis) {
    const Window window = PoolOp{op}.window(axis);
    return window.stride > 1 && window.taps <= window.stride;
  };
  if (is_plain_float(whole) && width_of(whole) <= kMostChannelsPooled && shrinks(1) && shrinks(2))
    r.replace(slice(r, rebuilt(r, op, {source->operand()}), 3, cut->start, cut->size));
}

void cut_later(Rewriter& r, const Op& op) {
  (op.is(Xnn::MaxPooling2d) ? cut_after_pool : cut_after_elementwise)(r, op);
}

}  // namespace

const Pass kLateSlices = {.info = {.name = "late-slices",
                                   .description = "slices taken after an op, and not before it",
                                   .phase = Phase::Simplify,
                                   .exactness = Exactness::Exact},
                          .body = cut_later};

}  // namespace modelwhy::passes
