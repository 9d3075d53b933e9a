// A cast to a wider type and back, or a dequantize and the matching quantize, give back their
// input. Reshapes, transposes and slices between the two are then done on the narrow tensor.
// Rounding to fp16 between two ops that now compute in fp32 is dropped too.

#include "passes/simplify/round_trips.h"

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

bool holds_every_value(DType wide, DType narrow) {
  if (narrow > DType::F64 || wide > DType::F64) return false;
  if (narrow == DType::Bool) return true;
  if (is_float(narrow) || is_float(wide)) return is_float(wide) && bits_of(wide) > bits_of(narrow);
  return wide >= DType::I8 && wide <= DType::I64 && bits_of(wide) > bits_of(narrow);
}

bool cancels(const Graph& graph, const Op& first, const Op& second) {
  const Value& start = graph[first.operand()];
  const Value& middle = graph[first.result()];
  const Value& end = graph[second.result()];
  if (start.dtype != end.dtype || !start.same_quantization(end) || middle.quantization)
    return false;
  const auto is_quantizer = [](const Op& op) { return op.has(kQuantizes) || op.has(kDequantizes); };
  if (is_quantizer(first) || is_quantizer(second)) {
    return first.is(Aten::DequantizePerTensor) && second.is(Aten::QuantizePerTensor) &&
           QuantizeKernel{first}.has_parameters_of({second});
  }
  if (start.quantization)
    return first.is_xnnpack() && second.is_xnnpack() && is_movable_by_node(start) &&
           middle.dtype == DType::F32;
  return holds_every_value(middle.dtype, start.dtype);
}

bool only_moves(const Op& op) {
  return op.outputs.size() == 1 &&
         (is_reshaping(op) || op.kind == Kind::Transpose || op.kind == Kind::Slice);
}

// A cast, moves, and `cast`.
std::vector<const Op*> trip_to(const Graph& graph, const Dataflow& flow, const Op& cast) {
  if (cast.kind != Kind::Cast || cast.inputs.empty() ||
      graph[cast.operand()].dtype == graph[cast.result()].dtype)
    return {};
  std::vector trip = {&cast};
  do {
    const Op* earlier = flow.defining_op(trip.front()->operand());
    if (earlier == nullptr || earlier->inputs.empty()) return {};
    trip.insert(trip.begin(), earlier);
  } while (only_moves(*trip.front()));
  return trip.front()->kind == Kind::Cast ? trip : std::vector<const Op*>();
}

// Between two ops that were fp16 and now compute in fp32, rounding only loses digits. But scores
// round into a mask's filler, and that gives a masked row its weights.
bool is_needless_rounding(const Rewriter& r, const Op& first, const Op& second) {
  const ValueId result = second.result();
  return restores_type(first) && r[result].dtype == DType::F32 &&
         !r.numerics().needs_every_bit(result) &&
         std::ranges::none_of(r.flow().consumers(result),
                              [&](OpId id) { return r.graph().ops[id].kind == Kind::Softmax; });
}

}  // namespace

std::vector<const Op*> match_round_trip(const Graph& graph, const Dataflow& flow, const Op& cast) {
  std::vector<const Op*> trip = trip_to(graph, flow, cast);
  if (!trip.empty() && !cancels(graph, *trip.front(), cast)) trip.clear();
  return trip;
}

namespace {

void cancel_round_trips(Rewriter& r, const Op& op) {
  const std::vector<const Op*> trip = trip_to(r.graph(), r.flow(), op);
  if (trip.empty() ||
      !(cancels(r.graph(), *trip.front(), op) || is_needless_rounding(r, *trip.front(), op)))
    return;
  const Chain moves{trip.front()->operand(), {trip.begin() + 1, trip.end() - 1}};
  for (const Op* step : trip)
    require(r[step->operand()].dim_order == r[step->result()].dim_order, kHasDimOrder);
  // A selective build may lack a kernel for the narrow type.
  for (const Op* move : moves.ops)
    require(move->kind == Kind::View || (move->is_xnnpack() && is_movable_by_node(r[moves.base])),
            "the app's runtime may lack a kernel that moves the narrow type");
  r.replace(moves.replay(r, moves.base));
}

}  // namespace

const Pass kRoundTrips = {.info = {.name = "round-trips",
                                   .description = "conversions to another type and back cancelled",
                                   .phase = Phase::Simplify,
                                   .exactness = Exactness::Rounding,
                                   .repairs = "dtype-round-trip"},
                          .body = cancel_round_trips};

}  // namespace modelwhy::passes
