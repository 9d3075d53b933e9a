#include "rewrite/weights.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ir/elements.h"

namespace modelwhy::passes {
namespace {

// Row i of the result is the sum of `terms` rows of `table`, from `first_term(i)` on, times
// `factors(sources, i)`. The table is the first source.
template <typename Factors, typename FirstTerm>
Bytes sums_of_rows(int64_t rows, int64_t width, std::string steps, std::vector<Bytes> sources,
                   const Factors& factors, const FirstTerm& first_term) {
  const size_t row_bytes = width * sizeof(float);
  const auto make = [=](std::span<const Bytes> from, int64_t first, int64_t count) {
    std::vector<float> result;
    result.reserve(count * width);
    std::vector<float> term(width);
    std::vector<double> sum;
    for (int64_t row = first; row < first + count; ++row) {
      sum.assign(width, 0);
      for (int64_t at = first_term(row); const double factor : factors(from, row)) {
        const Bytes part = from[0].slice(at++ * row_bytes, row_bytes, "a weight");
        if (factor == 0) continue;
        std::memcpy(term.data(), part.data(), row_bytes);
        for (int64_t i = 0; i < width; ++i) sum[i] += factor * term[i];
      }
      result.insert(result.end(), sum.begin(), sum.end());
    }
    return Bytes::of(std::move(result));
  };
  return Bytes::lazy(rows * row_bytes, {std::move(steps), std::move(sources), row_bytes, make});
}

// Of `count` runs of `width` floats, which begin `step` apart.
std::vector<double> means_of_runs(const Bytes& floats, int64_t start, int64_t width, int64_t step,
                                  int64_t count) {
  std::vector<double> sums(width);
  for (int64_t run = 0; run < count; ++run)
    std::ranges::transform(sums, elements_of(DType::F32, floats, start + run * step, width),
                           sums.begin(), std::plus());
  for (double& sum : sums) sum /= static_cast<double>(count);
  return sums;
}

void require_stored_floats(const Value& weight) {
  require(weight.is_constant() && weight.dtype == DType::F32 && !weight.quantization,
          "its weight is not stored as fp32");
}

}  // namespace

ValueId combined(Rewriter& r, ValueId x, size_t axis, const Matrix& rows) {
  require_stored_floats(r[x]);
  Ints shape = r[x].shape;
  const int64_t terms = shape[axis];
  const int64_t count = shape[axis] = std::ssize(rows);
  const int64_t width = strides_of(shape)[axis];
  const Bytes data = sums_of_rows(
      element_count(shape) / width, width, fmt::format("{} of runs of {}", rows, width),
      {r[x].data},
      [rows, count](std::span<const Bytes>, int64_t row) -> const std::vector<double>& {
        return rows[row % count];
      },
      [count, terms](int64_t row) { return row / count * terms; });
  return r.add_constant({.shape = shape, .data = data});
}

ValueId without_mean(Rewriter& r, ValueId x, size_t axis) {
  require_stored_floats(r[x]);
  const int64_t count = r[x].shape[axis];
  const int64_t step = strides_of(r[x].shape)[axis];
  // Each mean is worked out when it is first needed, together with its neighbours in memory.
  const auto means = std::make_shared<std::map<int64_t, std::vector<double>>>();
  const auto subtract = [=](std::span<const Bytes> from, int64_t first, int64_t wanted) {
    constexpr int64_t kNeighbours = 64;
    std::vector<double> elements = elements_of(DType::F32, from[0], first, wanted);
    for (int64_t i = first; i < first + wanted;) {
      const int64_t column = i % step / kNeighbours * kNeighbours;
      const int64_t start = i / step / count * count * step + column;
      std::vector<double>& known = (*means)[start];
      if (known.empty())
        known = means_of_runs(from[0], start, std::min(kNeighbours, step - column), step, count);
      for (int64_t at = i % step - column; at < std::ssize(known) && i < first + wanted; ++at)
        elements[i++ - first] -= known[at];
    }
    return elements;
  };
  return r.add_constant(
      {.shape = r[x].shape,
       .data = lazy_elements(DType::F32, r[x].elements(),
                             fmt::format("less the mean of {} by {}", count, step), {r[x].data},
                             subtract)});
}

ValueId matrix_product(Rewriter& r, ValueId a, ValueId b) {
  require_stored_floats(r[a]);
  require_stored_floats(r[b]);
  const int64_t terms = r[a].shape[1];
  const Ints shape = {r[a].shape[0], r[b].shape[1]};
  const Bytes data = sums_of_rows(
      shape[0], shape[1], fmt::format("product over {}", terms), {r[b].data, r[a].data},
      [terms](std::span<const Bytes> from, int64_t row) {
        return elements_of(DType::F32, from[1], row * terms, terms);
      },
      [](int64_t) { return int64_t{0}; });
  return r.add_constant({.shape = shape, .data = data});
}

}  // namespace modelwhy::passes
