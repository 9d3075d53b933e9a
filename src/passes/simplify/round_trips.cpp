#include "passes/simplify/round_trips.h"

#include <algorithm>

#include "passes/passes.h"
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

// The two kernels take the scale, the zero point and the range as arguments 1 to 4.
bool same_quantizer(const Op& a, const Op& b) {
  constexpr size_t kArguments = 5;
  return a.attrs.size() > kArguments && b.attrs.size() > kArguments &&
         std::equal(a.attrs.begin() + 1, a.attrs.begin() + kArguments, b.attrs.begin() + 1,
                    [](const Attr& x, const Attr& y) {
                      return x.is_number() && y.is_number() && x.as_number() == y.as_number();
                    });
}

bool cancels(const Graph& graph, const Op& first, const Op& second) {
  const Value& start = graph[first.inputs[0]];
  const Value& middle = graph[first.outputs[0]];
  const Value& end = graph[second.outputs[0]];
  if (start.dtype != end.dtype || !start.same_quantization(end) || middle.quantization)
    return false;
  if (first.type.ends_with("quantize_per_tensor") || second.type.ends_with("quantize_per_tensor")) {
    return first.type == "dequantize_per_tensor" && second.type == "quantize_per_tensor" &&
           same_quantizer(first, second);
  }
  if (first.type.ends_with("per_channel") || second.type.ends_with("per_channel")) return false;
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
      graph[cast.inputs[0]].dtype == graph[cast.outputs[0]].dtype)
    return {};
  std::vector trip = {&cast};
  do {
    const Op* earlier = flow.defining_op(trip.front()->inputs[0]);
    if (earlier == nullptr || earlier->inputs.empty()) return {};
    trip.insert(trip.begin(), earlier);
  } while (only_moves(*trip.front()));
  return trip.front()->kind == Kind::Cast ? trip : std::vector<const Op*>();
}

// Between two ops that were fp16 and now compute in fp32, rounding only loses digits. But scores
// round into a mask's filler, and that gives a masked row its weights.
bool is_needless_rounding(const Rewriter& r, const Op& first, const Op& second,
                          const Numerics& numerics) {
  const ValueId result = second.outputs[0];
  return first.find(kRestoresType) != nullptr && r[result].dtype == DType::F32 &&
         !numerics.needs_every_bit(result) &&
         std::ranges::none_of(r.flow().consumers(result),
                              [&](OpId id) { return r.graph().ops[id].kind == Kind::Softmax; });
}

}  // namespace

std::vector<const Op*> match_round_trip(const Graph& graph, const Dataflow& flow, const Op& cast) {
  std::vector<const Op*> trip = trip_to(graph, flow, cast);
  if (!trip.empty() && !cancels(graph, *trip.front(), cast)) trip.clear();
  return trip;
}

void cancel_round_trips(Rewriter& r, const Op& op, const Numerics& numerics) {
  const std::vector<const Op*> trip = trip_to(r.graph(), r.flow(), op);
  if (trip.empty() || !(cancels(r.graph(), *trip.front(), op) ||
                        is_needless_rounding(r, *trip.front(), op, numerics)))
    return;
  const Chain moves{trip.front()->inputs[0], {trip.begin() + 1, trip.end() - 1}};
  for (const Op* step : trip)
    require(r[step->inputs[0]].dim_order == r[step->outputs[0]].dim_order);
  // A selective build may lack a kernel for the narrow type.
  for (const Op* move : moves.ops)
    require(move->kind == Kind::View || (move->is_xnnpack() && is_movable_by_node(r[moves.base])));
  r.replace(moves.replay(r, moves.base));
}

}  // namespace modelwhy::passes
