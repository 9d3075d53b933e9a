// XNNPACK's slices and joins make a call for each row that they copy, which takes far longer than a
// row of a few numbers does: colours, coordinates, real and imaginary parts, or rotary pairs. One
// transpose between rows and planes moves them all, and each plane is then a single copy.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/cuts.h"
#include "rewrite/facts/match.h"
#include "rewrite/joins.h"

namespace modelwhy::passes {
namespace {

// On a Zen 5, a row takes 4 ns to slice and 2 ns to join. To transpose, it takes 0.1 ns if it is
// one number, and else 0.8 ns. Planes are copied by one thread, which uses up the gain at 8
// numbers.
constexpr int64_t kLongestThinRow = 4;
constexpr int64_t kMostPlanesPerSlice = 2;
constexpr int64_t kMostPlanesPerSliceOfOne = 8;
constexpr int64_t kLeastThinRows = 1024;

int64_t rows_before(const Ints& shape, size_t axis) {
  return element_count({shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis)});
}

// How many elements follow each other in a row of `part`, if there are many rows of a fixed length.
std::optional<int64_t> row_length(const Rewriter& r, ValueId part, size_t axis) {
  const int64_t rows = rows_before(r[part].shape, axis);
  if (!is_plain_f32(r[part]) || rows < kLeastThinRows || r.varying(part) >> axis != 0) return {};
  return r[part].elements() / rows;
}

bool is_plane(const Cut& cut, int64_t length) {
  return cut.size > 0 && length % cut.size == 0 && cut.start % cut.size == 0;
}

void slice_planes(Rewriter& r, const Op& op, const Cut& cut) {
  const Ints whole = r[op.operand()].shape;
  const auto length = row_length(r, op.result(), cut.axis);
  if (!length || *length > kLongestThinRow || !is_plane(cut, whole[cut.axis])) return;
  const int64_t planes = whole[cut.axis] / cut.size;
  const auto takes_a_plane = [&](OpId id) {
    const auto other = cut_of(r, r.graph().ops[id]);
    return other && other->axis == cut.axis && other->size == cut.size &&
           is_plane(*other, whole[cut.axis]);
  };
  if (planes > std::ranges::count_if(r.flow().consumers(op.operand()), takes_a_plane) *
                   (*length == 1 ? kMostPlanesPerSliceOfOne : kMostPlanesPerSlice))
    return;
  Ints rows = whole;
  rows.resize(cut.axis);
  rows.push_back(planes);
  if (*length > 1) rows.push_back(*length);
  Ints order = identity_order(rows.size());
  const auto of_planes = order.begin() + static_cast<ptrdiff_t>(cut.axis);
  std::rotate(order.begin(), of_planes, of_planes + 1);
  const ValueId planar = transpose(r, reshape(r, op.operand(), rows), order);
  r.replace(reshape(r, slice(r, planar, 0, cut.start / cut.size, 1), r[op.result()].shape));
}

void join_planes(Rewriter& r, const Op& op, size_t axis) {
  const std::vector<ValueId> parts = joined_parts(r, op).parts;
  if (!std::ranges::all_of(parts, [&](ValueId part) { return row_length(r, part, axis) == 1; }))
    return;
  Ints plane = r[op.result()].shape;
  plane.resize(axis);
  plane.insert(plane.begin(), 1);
  std::vector<ValueId> planes;
  for (const ValueId part : parts) planes.push_back(reshape(r, part, plane));
  Ints order = identity_order(plane.size());
  std::ranges::rotate(order, order.begin() + 1);
  r.replace(reshape(r, transpose(r, concat(r, planes, 0), order), r[op.result()].shape));
}

void copy_by_planes(Rewriter& r, const Op& op) {
  if (const auto cut = cut_of(r, op)) slice_planes(r, op, *cut);
  if (is_outermost_join(r, op)) join_planes(r, op, ConcatOp{op}.axis());
}

}  // namespace

const Pass kThinCopies = {.info = {.name = "thin-copies",
                                   .description = "slices and joins of short rows made transposes",
                                   .phase = Phase::Target,
                                   .exactness = Exactness::Exact},
                          .body = copy_by_planes};

}  // namespace modelwhy::passes
