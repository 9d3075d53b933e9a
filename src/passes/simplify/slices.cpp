// A slice need not copy if what it cuts out exists already, or can be made by itself.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/cuts.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"
#include "rewrite/layout.h"
#include "rewrite/parts.h"

namespace modelwhy::passes {
namespace {

// With fewer rows, starting another product costs more than the copy that it spares.
constexpr int64_t kLeastRowsToSplit = 16;

void cut_from_join(Rewriter& r, const Op& join, Cut cut) {
  for (const ValueId part : join.inputs) {
    require(r.is_fixed(part, cut.axis), kSizeVaries);
    const int64_t size = r[part].shape[cut.axis];
    if (cut.start < size) return r.replace(slice(r, part, cut.axis, cut.start, cut.size));
    cut.start -= size;
  }
}

// The backward half of an RNN flips its sequence, and then takes one step at a time.
void cut_from_flip(Rewriter& r, const Op& flip, Cut cut) {
  const ValueId x = flip.operand();
  if (cut.size != 1 || !r[x].dim_order.empty() || !r[flip.result()].dim_order.empty() ||
      !r.flow().is_stable(x) ||
      FlipKernel{flip}.axes(r[x].rank()) != Ints{static_cast<int64_t>(cut.axis)})
    return;
  r.replace(slice(r, x, cut.axis, r[x].shape[cut.axis] - 1 - cut.start, 1));
}

// How many channels the readers of `value` cut from it, if that is all that they do.
std::optional<int64_t> channels_cut(const Rewriter& r, ValueId value) {
  if (r.flow().is_returned(value)) return {};
  int64_t total = 0;
  for (const OpId id : r.flow().consumers(value)) {
    const Op& reader = r.graph().ops[id];
    const auto cut = cut_of(r, reader);
    std::optional<int64_t> count;
    if (cut && cut->axis + 1 == r[value].rank()) count = cut->size;
    if (is_reshaping(reader) && r[reader.result()].rank() > 0 &&
        r[reader.result()].shape.back() == r[value].shape.back())
      count = channels_cut(r, reader.result());
    if (!count) return {};
    total += *count;
  }
  return total;
}

// One projection for queries, keys and values becomes three.
void cut_from_layer(Rewriter& r, const Op& op, Cut cut) {
  const ValueId whole = Chain::behind(r.graph(), r.flow(), op.operand()).base;
  auto layer = Layer::of(r, r.flow().defining_op(whole));
  if (!layer || layer->op->kind != Kind::Linear || !layer->owns_weight(r)) return;
  const int64_t channels = r[whole].shape.back();
  if (channels_cut(r, whole).value_or(INT64_MAX) > channels ||
      r[whole].elements() < kLeastRowsToSplit * channels)
    return;
  layer->weight = slice(r, layer->matrix(r), 0, cut.start, cut.size);
  if (layer->bias != kNoValue) layer->bias = slice(r, layer->bias, 0, cut.start, cut.size);
  r.replace(reshape(r, layer->emit(r), r[op.result()].shape));
}

// The same where each head has its own three, side by side.
void cut_from_heads(Rewriter& r, const Op& op, Cut cut) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), op.operand());
  auto layer = Layer::of(r, r.flow().defining_op(moves.base));
  const int64_t head = r[op.operand()].shape.back();
  const int64_t channels = width_of(r[moves.base]);
  std::vector<const Op*> steps;  // of reshapes in a row, the last
  for (const Op* move : moves.ops) {
    if (!steps.empty() && is_reshaping(*steps.back()) && is_reshaping(*move)) steps.pop_back();
    steps.push_back(move);
  }
  const auto moves_whole_heads = [&](const Op* move) {
    const auto swap = as<TransposeOp>(move);
    return width_of(r[move->result()]) % head == 0 && r[move->result()].rank() > 0 &&
           (!swap || swap->keeps_last_axis());
  };
  if (!layer || layer->op->kind != Kind::Linear || !layer->owns_weight(r) ||
      r[moves.base].dynamic || channels % head != 0 ||
      !std::ranges::all_of(steps, moves_whole_heads) || !moves.is_private_within(r.flow()) ||
      channels_cut(r, op.operand()).value_or(INT64_MAX) > head ||
      r[moves.base].elements() < kLeastRowsToSplit * channels)
    return;
  Ints rows;
  for (int64_t row = 0; row < channels; ++row) {
    if (row % head >= cut.start && row % head < cut.start + cut.size) rows.push_back(row);
  }
  layer->weight = gather(r, layer->matrix(r), 0, rows);
  if (layer->bias != kNoValue) layer->bias = gather(r, layer->bias, 0, rows);
  ValueId part = layer->emit(r);
  for (const Op* move : steps) {
    Ints shape = r[move->result()].shape;
    shape.back() = shape.back() / head * cut.size;
    const auto swap = as<TransposeOp>(move);
    part = swap ? transpose(r, part, swap->order()) : reshape(r, part, shape);
  }
  r.replace(part);
}

// The same where the projection is first reshaped and transposed, to put those three on an axis.
void cut_through_moves(Rewriter& r, const Op& op, Cut cut) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), op.operand());
  const auto layer = Layer::of(r, r.flow().defining_op(moves.base));
  const Value& whole = r[op.operand()];
  if (!layer || layer->op->kind != Kind::Linear || moves.ops.empty() ||
      r.flow().is_returned(op.operand()) ||
      whole.elements() < kLeastRowsToSplit * r[moves.base].shape.back())
    return;
  int64_t taken = 0;
  for (const OpId id : r.flow().consumers(op.operand())) {
    const auto sibling = cut_of(r, r.graph().ops[id]);
    if (!sibling || sibling->axis != cut.axis) return;
    taken += sibling->size;
  }

  if (taken > whole.shape[cut.axis] || !moves.is_private_within(r.flow())) return;
  std::vector region = moves.ops;
  region.insert(region.begin(), layer->op);
  Box box = whole_of(whole);
  box[cut.axis] = {cut.start, cut.size};
  const Demand demand = Demand::of_region(r.graph(), r.flow(), r.varying_axes(), region, box);
  const Demand::Work* work = demand.narrowed(r.flow().producer(moves.base));
  if (work != nullptr && work->made.back().size < r[moves.base].shape.back())
    r.replace(PartBuilder(demand).part(r, op.operand(), box));
}

void simplify_slices(Rewriter& r, const Op& op) {
  const auto cut = cut_of(r, op);
  const Op* source = cut ? r.flow().defining_op(op.operand()) : nullptr;
  if (!cut || source == nullptr) return;
  if (const auto join = as<ConcatOp>(source); join && join->axis() == cut->axis)
    return cut_from_join(r, *source, *cut);
  if (FlipKernel::matches(*source)) return cut_from_flip(r, *source, *cut);
  if (const auto outer = cut_of(r, *source); outer && outer->axis == cut->axis) {
    return r.replace(slice(r, source->operand(), cut->axis, outer->start + cut->start, cut->size));
  }
  if (cut->axis + 1 < r[op.operand()].rank()) return cut_through_moves(r, op, *cut);
  const ValueId whole = Chain::behind(r.graph(), r.flow(), op.operand()).base;
  (width_of(r[whole]) == width_of(r[op.operand()]) ? cut_from_layer : cut_from_heads)(r, op, *cut);
}

}  // namespace

const Pass kSlices = {.info = {.name = "slices",
                               .description = "slices taken from where their elements were made",
                               .phase = Phase::Simplify,
                               .exactness = Exactness::Rounding,
                               .repairs = "needless-copy"},
                      .body = simplify_slices};

}  // namespace modelwhy::passes
