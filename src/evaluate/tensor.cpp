#include "evaluate/tensor.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace modelwhy::reference {
namespace {

std::span<const double> row_at(const Tensor& x, int64_t start, int64_t size) {
  if (start < 0 || start + size > std::ssize(x.items)) fail("its operands do not fit");
  return std::span(x.items).subspan(start, size);
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

// Calls `visit` with the number of each tap that lies inside `x`, and of the pixel that it reads.
template <typename Visit>
void for_each_tap(const Tensor& x, const Sliding& sliding, const Ints& place, Visit visit) {
  Ints taps;
  for (const Window& window : sliding.windows) taps.push_back(window.taps);
  int64_t count = 0;
  for_each_index(taps, [&](const Ints& tap) {
    const int64_t number = count++;
    int64_t pixel = place[0];
    for (size_t i = 0; i < taps.size(); ++i) {
      const Window& w = sliding.windows[i];
      const int64_t reach = tap[i] * w.dilation - w.before;
      int64_t at = sliding.is_transposed ? place[i + 1] - reach : place[i + 1] * w.stride + reach;
      if (sliding.is_transposed) at = w.stride > 0 && at % w.stride == 0 ? at / w.stride : -1;
      if (at < 0 || at >= x.shape[i + 1]) return;
      pixel = pixel * x.shape[i + 1] + at;
    }
    visit(number, pixel);
  });
}

}  // namespace

double Tensor::at(const Ints& index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank(); ++axis)
    offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - rank() + axis]);
  return items.at(offset);
}

Tensor picked(const Tensor& x, const Ints& shape, const std::function<void(Ints&)>& locate,
              double filler) {
  Ints source;
  return tabulated(shape, [&](const Ints& index) {
    locate(source = index);
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (source[axis] < 0 || source[axis] >= x.shape[axis]) return filler;
    }
    return x.at(source);
  });
}

Tensor reshaped(Tensor x, const Ints& shape) {
  if (element_count(shape) != std::ssize(x.items)) fail("its result has another size");
  return {shape, std::move(x.items)};
}

Tensor transposed(const Tensor& x, const Ints& order) {
  if (order.empty()) return x;
  Ints source(order.size());
  return tabulated(permuted(x.shape, order), [&](const Ints& index) {
    for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = index[axis];
    return x.at(source);
  });
}

Tensor joined(const std::vector<Tensor>& parts, size_t axis) {
  Tensor result{parts.at(0).shape};
  result.shape[axis] = 0;
  for (const Tensor& part : parts) result.shape[axis] += part.shape[axis];
  const int64_t runs =
      element_count({result.shape.begin(), result.shape.begin() + static_cast<ptrdiff_t>(axis)});
  for (int64_t run = 0; run < runs; ++run) {
    for (const Tensor& part : parts) {
      const int64_t size = std::ssize(part.items) / runs;
      std::ranges::copy(row_at(part, run * size, size), std::back_inserter(result.items));
    }
  }
  return result;
}

Tensor mapped(Function function, const Tensor& x, const Tensor& y) {
  if (function == nullptr) fail("its function is not known");
  return tabulated(broadcast_shape(x.shape, y.shape),
                   [&](const Ints& index) { return function(x.at(index), y.at(index)); });
}

Tensor mapped(Xnn function, const Tensor& x, const Tensor& y) {
  return mapped(function_of(function), x, y);
}

Tensor clamped(const Tensor& x, double low, double high) {
  return mapped(Xnn::Minimum, mapped(Xnn::Maximum, x, number(low)), number(high));
}

double sum_of(std::span<const double> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

double mean_of(std::span<const double> terms) {
  return sum_of(terms) / static_cast<double>(terms.size());
}

double largest_of(std::span<const double> terms) {
  return std::accumulate(terms.begin(), terms.end(), -HUGE_VAL, function_of(Xnn::Maximum));
}

Tensor reduced(const Tensor& x, const Ints& axes, const Reducer& reducer) {
  Ints order = identity_order(x.rank());
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const Tensor rows = transposed(x, order);
  Ints shape = x.shape;
  int64_t size = 1;
  for (const int64_t axis : axes) size *= std::exchange(shape[axis], 1);
  int64_t row = 0;
  return tabulated(shape, [&](const Ints&) { return reducer(row_at(rows, size * row++, size)); });
}

Tensor softmax(const Tensor& x, int64_t axis) {
  const Tensor raised = mapped(Xnn::Exp, mapped(Xnn::Subtract, x, reduced(x, {axis}, largest_of)));
  return mapped(Xnn::Div, raised, reduced(raised, {axis}, sum_of));
}

Tensor matmul(const Tensor& a, const Tensor& b, bool is_b_transposed) {
  if (a.rank() < 2 || b.rank() < 2) fail("an operand is not a matrix");
  Ints order = identity_order(b.rank());
  if (!is_b_transposed) std::swap(order[b.rank() - 2], order.back());
  const Tensor columns = transposed(b, order);
  const int64_t depth = a.shape.back();
  // Each holds the number of a row, laid out so that the two broadcast to the result.
  const auto numbered = [](Ints shape, size_t place) {
    shape.pop_back();
    shape.insert(shape.end() - static_cast<ptrdiff_t>(place), 1);
    return tabulated(shape, [next = 0.0](const Ints&) mutable { return next++; });
  };
  const Tensor left = numbered(a.shape, 0);
  const Tensor right = numbered(columns.shape, 1);
  return tabulated(broadcast_shape(left.shape, right.shape), [&](const Ints& index) {
    return dot(row_at(a, std::lrint(left.at(index)) * depth, depth),
               row_at(columns, std::lrint(right.at(index)) * depth, depth));
  });
}

Tensor convolved(const Tensor& x, const Tensor& filter, const Sliding& sliding, const Ints& shape) {
  const int64_t outputs = shape.back();
  const int64_t depth = filter.shape.back();
  if (depth == 0 || outputs == 0) fail("it has no channels");
  const int64_t groups = x.shape.back() / depth;
  const int64_t each = std::ssize(filter.items) / outputs;
  Tensor result{shape};
  for_each_index({shape.begin(), shape.end() - 1}, [&](const Ints& place) {
    const size_t first = result.items.size();
    result.items.resize(first + outputs);
    for_each_tap(x, sliding, place, [&](int64_t tap, int64_t pixel) {
      for (int64_t out = 0; out < outputs; ++out) {
        result.items[first + out] +=
            dot(row_at(x, (pixel * groups + out * groups / outputs) * depth, depth),
                row_at(filter, out * each + tap * depth, depth));
      }
    });
  });
  return result;
}

Tensor pooled(const Tensor& x, const Sliding& sliding, const Ints& shape, const Reducer& reducer) {
  std::vector<double> inside;
  return tabulated(shape, [&](const Ints& place) {
    inside.clear();
    for_each_tap(x, sliding, place, [&](int64_t /*tap*/, int64_t pixel) {
      inside.push_back(x.items.at(pixel * x.shape.back() + place.back()));
    });
    return reducer(inside);
  });
}

Tensor resized_bilinearly(const Tensor& images, const Ints& shape, bool aligns_corners) {
  Tensor x = images;
  for (const size_t axis : {1, 2}) {
    const auto from = static_cast<double>(x.shape[axis]);
    const auto to = static_cast<double>(shape[axis]);
    Ints wider = x.shape;
    wider[axis] = shape[axis];
    x = tabulated(wider, [&](Ints index) {
      const auto place = static_cast<double>(index[axis]);
      const double at = aligns_corners ? place * (from - 1) / std::max(to - 1, 1.0)
                                       : std::max((place + 0.5) * from / to - 0.5, 0.0);
      index[axis] = static_cast<int64_t>(at);
      const double low = x.at(index);
      index[axis] = std::min(index[axis] + 1, x.shape[axis] - 1);
      return std::lerp(low, x.at(index), at - std::floor(at));
    });
  }
  return x;
}

}  // namespace modelwhy::reference
