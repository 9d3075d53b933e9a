#include "rewrite/means.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/divide.h"
#include "ir/ops/nodes.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

int64_t size_of(const Ints& shape, int64_t first, int64_t last) {
  return element_count({shape.begin() + first, shape.begin() + last});
}

int64_t power_above(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

ValueId pooled(Rewriter& r, ValueId images) {
  return node(r, Xnn::GlobalAvgPooling2d, {images},
              {Attr::of_int("flags", executorch::kKeepDimsFlag)});
}

// Adjacent axes [first, last).
struct Run {
  int64_t first;
  int64_t last;
};

// From the innermost on. Axes of size 1 do not end a run.
std::vector<Run> runs_of(const Ints& shape, Ints axes) {
  std::vector<Run> runs;
  while (!axes.empty()) {
    Run run{axes.back() + 1, axes.back() + 1};
    while (!axes.empty() && size_of(shape, axes.back() + 1, run.first) == 1) {
      run.first = axes.back();
      axes.pop_back();
    }
    runs.push_back(run);
  }
  return runs;
}

// A run as the middle axis of [outer, count, inner], which steps reduce until its count is 1.
class RunReducer {
 public:
  RunReducer(Rewriter& r, ValueId x, Run run)
      : r_(r),
        x_(x),
        outer_(r[x].shape.begin(), r[x].shape.begin() + run.first),
        kept_(r[x].shape),
        count_(size_of(kept_, run.first, run.last)),
        inner_(size_of(kept_, run.last, std::ssize(kept_))),
        is_fixed_((r.varying(x) & ((1U << run.last) - 1)) >> run.first == 0),
        is_fixed_row_(is_fixed_ && inner_ == 1),
        is_image_(kept_.size() == 4 && run.first == 1 && run.last == 3) {
    std::fill(kept_.begin() + run.first, kept_.begin() + run.last, 1);
  }

  ValueId mean(double factor) {
    const auto count = static_cast<double>(count_);
    if (!is_fixed_row_) {
      add_neighbours();
      factor *= static_cast<double>(count_) / count;
      if (is_fixed_ && count_ > kLongestChain && factor_near_root() > 1) pool(factor_near_root());
      pool(count_);
    } else {
      const double pooled_by = shorten(false);
      multiply_row(factor * pooled_by / count);
      factor = 1;
    }
    return multiply(r_, reshape(r_, x_, kept_), factor);
  }

  // The sum, and by what power of two it came out too small.
  std::pair<ValueId, double> sum(bool in_order) {
    if (!in_order) add_neighbours();
    const double pooled_by = shorten(in_order);
    if (count_ > 1) multiply_row(1);
    return {reshape(r_, x_, kept_), pooled_by};
  }

 private:
  // Pooling a long run needs a reshape, which copies a tensor that has other readers, as in a
  // norm. A depthwise filter reads it where it is, and leaves a ninth.
  void add_neighbours() {
    constexpr int64_t kNeighbours = 9;      // the taps of XNNPACK's most used kernel
    constexpr int64_t kLeastChannels = 16;  // a vector
    constexpr int64_t kMostChannels = 4096;
    if (r_[x_].dynamic || count_ <= kLongestChain || inner_ < kLeastChannels ||
        inner_ > kMostChannels)
      return;
    if (!is_image_) x_ = reshape(r_, x_, {element_count(outer_), count_, 1, inner_});
    const size_t axis = r_[x_].shape[1] >= kNeighbours ? 1 : 2;
    std::map<int64_t, double> taps;
    for (int64_t tap = 0; tap < kNeighbours; ++tap) taps[tap] = 1;
    x_ = filtered(r_, x_, axis, taps, kNeighbours, divide_up(r_[x_].shape[axis], kNeighbours));
    count_ = r_[x_].shape[1] * r_[x_].shape[2];
  }

  // Pools by powers of two, whose reciprocals are exact, until a product can do the rest.
  double shorten(bool in_order) {
    double pooled_by = 1;
    while (count_ > (is_fixed_row_ ? kLongestChain : 1)) {
      const int64_t parts = in_order ? power_above(count_) : parts_to_pool();
      pool(parts);
      pooled_by *= static_cast<double>(parts);
    }
    return pooled_by;
  }

  // A long run is folded to a square, so that the node works on whole vectors and no chain of
  // additions is long.
  int64_t root() const { return static_cast<int64_t>(std::sqrt(count_)); }

  int64_t factor_near_root() const {
    int64_t factor = root();
    while (count_ % factor != 0) --factor;
    return factor;
  }

  // A factor of the count spares the copy that pads it.
  int64_t parts_to_pool() const {
    constexpr int64_t kLeastParts = 4;
    const int64_t most = power_above(count_ > kLongestChain ? root() : count_);
    const int64_t factor = std::min(most, count_ & -count_);
    return factor >= kLeastParts ? factor : most;
  }

  // Cuts the run into equal parts, with zeros at its end if need be, and averages those.
  void pool(int64_t parts) {
    const int64_t outer = element_count(outer_);
    const int64_t length = divide_up(count_, parts);
    if (parts * length > count_) {
      x_ = pad(r_, reshape(r_, x_, {outer, count_, 1, inner_}), Ints(4),
               {0, parts * length - count_, 0, 0});
    }
    if (!is_image_ || parts != count_) x_ = reshape(r_, x_, {outer, parts, 1, length * inner_});
    x_ = pooled(r_, x_);
    count_ = length;
    is_image_ = false;
  }

  // One row of weights is padded to a whole tile, and still beats the pooling node.
  void multiply_row(double weight) {
    Ints rows = outer_;
    rows.push_back(count_);
    const ValueId weights = constant(r_, DType::F32, {1, count_}, std::vector(count_, weight));
    x_ = node(r_, Xnn::FullyConnected, {reshape(r_, x_, rows), weights});
  }

  Rewriter& r_;
  ValueId x_;
  Ints outer_;
  Ints kept_;
  int64_t count_;
  int64_t inner_;
  bool is_fixed_;
  bool is_fixed_row_;
  bool is_image_;  // the pooling node takes it as it is
};

enum class Summing : uint8_t { Mean, Sum, SumInOrder };

// `scale` is a mean's factor, or a sum's divisor.
ValueId expanded(Rewriter& r, ValueId x, const Ints& axes, Summing summing, double scale) {
  if (summing == Summing::Mean && r[x].dynamic && r[x].rank() == 4 && axes == Ints{2, 3}) {
    // No reshape can join two symbolic axes.
    return multiply(r, transpose(r, pooled(r, transpose(r, x, {0, 2, 3, 1})), {0, 3, 1, 2}), scale);
  }
  for (const Run& run : runs_of(r[x].shape, axes)) {
    RunReducer reducer(r, x, run);
    if (summing == Summing::Mean) {
      x = reducer.mean(run.first == axes.front() ? std::exchange(scale, 1) : 1);
    } else {
      const auto [part, pooled_by] = reducer.sum(summing == Summing::SumInOrder);
      x = part;
      scale /= pooled_by;
    }
  }
  return (summing == Summing::Mean ? multiply : divide)(r, x, scale);
}

ValueId reduction(Rewriter& r, ValueId x, Ints axes, Summing summing, double scale) {
  require(is_plain_float(r[x]), kNotFloat);
  require(r[x].rank() <= executorch::kMaxXnnRank, kTooManyAxes);
  require(r[x].elements() > 0, kIsEmpty);
  require(summing == Summing::Mean || count_along(r, x, axes) > 0, kIsEmpty);
  x = convert(r, x, DType::F32);
  std::erase_if(axes, [&](int64_t axis) { return r[x].shape[axis] == 1; });
  std::ranges::sort(axes);
  // With dynamic shapes the expansion may be impossible, and that must be known now.
  if (axes.empty() || r[x].dynamic) return expanded(r, x, axes, summing, scale);
  Value result = r[x];
  for (const int64_t axis : axes) result.shape[axis] = 1;
  return r.emit(executorch::xnn_op(Xnn::PendingMean, {x},
                                   {Attr::of_ints("axes", axes),
                                    Attr::of_int("summing", static_cast<int64_t>(summing)),
                                    Attr::of_float("scale", scale)}),
                result);
}

Summing summing_of(const Op& pending) { return static_cast<Summing>(pending.integer("summing")); }

}  // namespace

double count_along(const Rewriter& r, ValueId x, const Ints& axes) {
  double count = 1;
  for (const int64_t axis : axes) {
    require(r.is_fixed(x, axis), kSizeVaries);
    count *= static_cast<double>(r[x].shape.at(axis));
  }
  return count;
}

ValueId mean(Rewriter& r, ValueId x, Ints axes, double factor) {
  return reduction(r, x, std::move(axes), Summing::Mean, factor);
}

ValueId sum(Rewriter& r, ValueId x, Ints axes, double divisor) {
  return reduction(r, x, std::move(axes), Summing::Sum, divisor);
}

ValueId sum_in_order(Rewriter& r, ValueId x, Ints axes, double divisor) {
  return reduction(r, x, std::move(axes), Summing::SumInOrder, divisor);
}

ValueId closest_mean(Rewriter& r, ValueId x, const Ints& axes) {
  const bool is_fixed =
      std::ranges::all_of(axes, [&](int64_t axis) { return r.is_fixed(x, axis); });
  return is_fixed ? sum(r, x, axes, count_along(r, x, axes)) : mean(r, x, axes);
}

bool needs_exact_sum(const Rewriter& r, ValueId result) {
  return r.numerics().contents(result).whole || r.numerics().needs_every_bit(result);
}

ValueId transposed_mean(Rewriter& r, const Op& pending, ValueId x, const Ints& order) {
  return reduction(r, x, permuted(inverse_of(order), pending.ints("axes")), summing_of(pending),
                   pending.number("scale"));
}

ValueId spelled_out(Rewriter& r, const Op& pending) {
  return expanded(r, pending.operand(), pending.ints("axes"), summing_of(pending),
                  pending.number("scale"));
}

}  // namespace modelwhy::passes
