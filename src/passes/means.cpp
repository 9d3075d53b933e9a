#include "passes/means.h"

#include <algorithm>

#include "executorch/xnn_nodes.h"
#include "passes/build.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

// A product with one row of weights pads that row to a whole tile, and adds in a single chain.
// Up to this length it still beats the pooling node, and is accurate enough.
constexpr int64_t kLongestProductRow = 1024;

int64_t size_of(const Ints& shape, int64_t first, int64_t last) {
  return element_count({shape.begin() + first, shape.begin() + last});
}

ValueId pooled(Rewriter& r, ValueId images) {
  return node(r, "GlobalAvgPooling2d", {images},
              {Attr::of_int("flags", executorch::kKeepDimsFlag)});
}

// Over the adjacent axes [first, last).
ValueId mean_of_run(Rewriter& r, ValueId x, int64_t first, int64_t last, double factor) {
  const Ints shape = r[x].shape;
  const auto rank = std::ssize(shape);
  const int64_t count = size_of(shape, first, last);
  const int64_t inner = size_of(shape, last, rank);
  Ints kept = shape;
  std::fill(kept.begin() + first, kept.begin() + last, 1);
  if (inner == 1 && count <= kLongestProductRow && r.varying(x) >> first == 0) {
    Ints rows(shape.begin(), shape.begin() + first);
    rows.push_back(count);
    const ValueId weights = constant(r, DType::F32, {1, count},
                                     std::vector(count, factor / static_cast<double>(count)));
    return reshape(r, node(r, "FullyConnected", {reshape(r, x, rows), weights}), kept);
  }
  const bool is_image = rank == 4 && first == 1 && last == 3;
  const ValueId images = is_image ? x : reshape(r, x, {size_of(shape, 0, first), count, 1, inner});
  return multiply(r, reshape(r, pooled(r, images), kept), factor);
}

ValueId expanded(Rewriter& r, ValueId x, Ints axes, double factor) {
  if (r[x].dynamic && r[x].rank() == 4 &&
      axes == Ints{2, 3}) {  // no reshape can join two symbolic axes
    return multiply(r, transpose(r, pooled(r, transpose(r, x, {0, 2, 3, 1})), {0, 3, 1, 2}),
                    factor);
  }
  while (!axes.empty()) {
    const int64_t last = axes.back() + 1;
    int64_t first = last;
    while (!axes.empty() && size_of(r[x].shape, axes.back() + 1, first) == 1) {
      first = axes.back();
      axes.pop_back();
    }
    x = mean_of_run(r, x, first, last, axes.empty() ? factor : 1);
  }
  return x;
}

// The largest element along one axis, by pooling. That is slow unless the axes after it are long.
ValueId maximum(Rewriter& r, ValueId x, int64_t axis) {
  constexpr int64_t kLeastChannels = 8;
  Ints shape = r[x].shape;
  const int64_t count = shape[axis];
  if (count == 1) return x;
  const int64_t inner = size_of(shape, axis + 1, std::ssize(shape));
  require(inner >= kLeastChannels && !r[x].dynamic);
  const ValueId result =
      node(r, "MaxPooling2d", {reshape(r, x, {size_of(shape, 0, axis), count, 1, inner})},
           {Attr::of_int("pooling_height", count), Attr::of_int("pooling_width", 1),
            Attr::of_int("stride_height", 1), Attr::of_int("stride_width", 1),
            Attr::of_int("dilation_height", 1), Attr::of_int("dilation_width", 1)});
  shape[axis] = 1;
  return reshape(r, result, shape);
}

}  // namespace

ValueId mean(Rewriter& r, ValueId x, Ints axes, double factor) {
  require(r[x].dtype == DType::F32 && is_plain_float(r[x]) && r[x].elements() > 0 &&
          r[x].rank() <= executorch::kMaxXnnRank);
  std::erase_if(axes, [&](int64_t axis) { return r[x].shape[axis] == 1; });
  std::ranges::sort(axes);
  if (axes.empty()) return multiply(r, x, factor);
  // With dynamic shapes the expansion may be impossible, and that must be known now.
  if (r[x].dynamic) return expanded(r, x, axes, factor);
  Value result = r[x];
  for (const int64_t axis : axes) result.shape[axis] = 1;
  return r.emit({.type = std::string(kMeanPlaceholder),
                 .name = std::string(kMeanPlaceholder),
                 .kind = Kind::Reduce,
                 .device = std::string(kXnnpackDevice),
                 .inputs = {x},
                 .attrs = {Attr::of_ints("axes", axes), Attr::of_float("factor", factor)}},
                result);
}

void expand_mean(Rewriter& r, const Op& op) {
  if (op.type == kMeanPlaceholder)
    r.replace(expanded(r, op.inputs[0], op.ints("axes"), op.number("factor")));
}

void lower_reduction(Rewriter& r, const Op& op) {
  if (!op.is_kernel() || op.kind != Kind::Reduce || !is_plain_float(r[op.outputs[0]])) return;
  ValueId x = operand(r, op, "self");
  const Ints axes = reduced_axes(op, r[x].rank());
  if (op.type == "amax" || op.type == "max") {
    for (const int64_t axis : axes) x = maximum(r, x, axis);
    return replace_kernel(r, op, x);
  }
  if (op.type != "mean" && op.type != "sum" && op.type != "var") return;
  x = convert(r, x, DType::F32);
  double factor = 1;
  if (op.type != "mean") {
    for (const int64_t axis : axes) {
      require(r.is_fixed(x, axis));
      factor *= static_cast<double>(r[x].shape[axis]);
    }
  }
  if (op.type == "var") {
    const double correction = op.attr("correction").is_number() ? op.number("correction") : 1;
    require(factor > correction);
    factor /= factor - correction;
    x = node(r, "Square", {binary(r, "Subtract", x, mean(r, x, axes))});
  }
  replace_kernel(r, op, convert(r, mean(r, x, axes, factor), r[op.outputs[0]].dtype));
}

}  // namespace modelwhy::passes
