#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "evaluate/functions.h"
#include "ir/ops/views.h"

// Tensors of doubles, and the few operations that every op is made of.
namespace modelwhy::reference {

struct Tensor {
  Ints shape;
  std::vector<double> items;

  size_t rank() const { return shape.size(); }
  // It broadcasts to the rank and sizes of `index`.
  double at(const Ints& index) const;
};

// Calls `visit` with each index of `shape`, in order.
template <typename Visit>
void for_each_index(const Ints& shape, Visit visit) {
  Ints index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(std::as_const(index));
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

template <typename Element>
Tensor tabulated(const Ints& shape, Element element) {
  Tensor result{shape};
  result.items.reserve(element_count(shape));
  for_each_index(shape, [&](const Ints& index) { result.items.push_back(element(index)); });
  return result;
}

inline Tensor number(double value) { return {{}, {value}}; }

// `locate` turns an index of the result into one of `x`. Where that lies outside, it is `filler`.
Tensor picked(const Tensor& x, const Ints& shape, const std::function<void(Ints&)>& locate,
              double filler = 0);
Tensor reshaped(Tensor x, const Ints& shape);
Tensor transposed(const Tensor& x, const Ints& order);
Tensor joined(const std::vector<Tensor>& parts, size_t axis);

Tensor mapped(Function function, const Tensor& x, const Tensor& y = number(0));
Tensor mapped(Xnn function, const Tensor& x, const Tensor& y = number(0));
Tensor clamped(const Tensor& x, double low, double high);

using Reducer = std::function<double(std::span<const double>)>;
double sum_of(std::span<const double> terms);
double mean_of(std::span<const double> terms);
// NaN if any is.
double largest_of(std::span<const double> terms);
// It keeps `axes`, with size 1.
Tensor reduced(const Tensor& x, const Ints& axes, const Reducer& reducer);
Tensor softmax(const Tensor& x, int64_t axis);
Tensor matmul(const Tensor& a, const Tensor& b, bool is_b_transposed);

// Tensors here are [batch, spatial axes, channels], and `shape` is the result's.
struct Sliding {
  std::vector<Window> windows;
  bool is_transposed = false;
};
// `filter` is [out, taps, in / groups].
Tensor convolved(const Tensor& x, const Tensor& filter, const Sliding& sliding, const Ints& shape);
// `reducer` is given the elements that lie inside the tensor.
Tensor pooled(const Tensor& x, const Sliding& sliding, const Ints& shape, const Reducer& reducer);
Tensor resized_bilinearly(const Tensor& images, const Ints& shape, bool aligns_corners);

}  // namespace modelwhy::reference
