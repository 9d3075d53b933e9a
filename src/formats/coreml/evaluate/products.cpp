#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/evaluate/matrix.h"
#include "formats/coreml/read/axes.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kPanelRows = 64;

int64_t size_from_end(const Value& tensor, int64_t axis) {
  return tensor.shape[axis_in(tensor.rank(), axis)];
}

Ints batch_of(const Value& tensor) {
  return part_of(tensor.shape, 0, std::ssize(tensor.shape) - 2);
}

// For each matrix of `batch`, which of the tensor's is broadcast to it.
Ints matrices_of(const Value& tensor, const Ints& batch) {
  Ints numbers;
  walk(stretched_offsets(batch_of(tensor), batch), [&](int64_t i) { numbers.push_back(i); });
  return numbers;
}

Value last_axes_swapped(const Value& tensor) {
  Ints order = identity_order(tensor.rank());
  std::swap(size_at(order, -1), size_at(order, -2));
  return transposed(tensor, order);
}

// [..., m, k] and [..., n, k] give [..., m, n], which must be as large as the op's output.
std::vector<float> product_of(const Node& node, const Value& x, const Value& y) {
  const Ints batch = broadcast_shape(batch_of(x), batch_of(y));
  const int64_t m = size_from_end(x, -2);
  const int64_t n = size_from_end(y, -2);
  const int64_t count = element_count(joined(batch, {m, n}));
  if (count == 0 || count != node.output().elements()) throw NotKnown();
  require_time_for(static_cast<double>(count) * size_of(x, -1));
  const Ints left = matrices_of(x, batch);
  const Ints right = matrices_of(y, batch);
  std::vector<float> result(count);
  for (int64_t i = 0; i < std::ssize(left); ++i) {
    const Matrix rows(x, left[i] * m, m);
    for (int64_t first = 0; first < n; first += kPanelRows) {
      rows.multiply(Matrix(y, right[i] * n + first, std::min(kPanelRows, n - first)),
                    &result[i * m * n + first], n);
    }
  }
  return result;
}

Bytes linear(const Node& node) {
  const Value& x = node.tensor("x");
  const int64_t rows = element_count(part_of(x.shape, 0, std::ssize(x.shape) - 1));
  if (node.tensor("weight").rank() != 2) throw NotKnown();
  std::vector<float> result =
      product_of(node, reshaped(x, {rows, x.shape.back()}), node.tensor("weight"));
  if (node.has("bias")) {
    const auto bias = loaded<float>(reshaped(node.tensor("bias"), {node.shape("weight")[0]}));
    for (size_t i = 0; i < result.size(); ++i) result[i] += bias[i % bias.size()];
  }
  return stored(node.output().dtype, result);
}

Bytes matmul(const Node& node) {
  const auto as_rows = [](const Value& tensor, bool swaps) {
    if (!is_float(tensor.dtype)) throw NotKnown();  // floats would round large integers
    if (tensor.rank() == 1) return reshaped(tensor, {1, tensor.shape[0]});
    return swaps ? last_axes_swapped(tensor) : tensor;
  };
  return stored(node.output().dtype,
                product_of(node, as_rows(node.tensor("x"), node.flag("transpose_x")),
                           as_rows(node.tensor("y"), !node.flag("transpose_y"))));
}

// "nchw,nwhu->nchu", with or without its batch.
Bytes einsum(const Node& node) {
  const auto with_batch = [](const Value& tensor) {
    if (tensor.rank() != 3 && tensor.rank() != 4) throw NotKnown();
    return reshaped(tensor, joined(Ints(4 - tensor.rank(), 1), tensor.shape));
  };
  const Ints heads_first = {0, 2, 1, 3};
  const std::vector<const Value*> values = node.tensors("values");
  Value result = with_batch(node.output());
  result.shape = permuted(result.shape, heads_first);
  result.data =
      stored(result.dtype, product_of(node, transposed(with_batch(*values.at(0)), heads_first),
                                      transposed(with_batch(*values.at(1)), {0, 2, 3, 1})));
  return transposed(result, heads_first).data;
}

void add_mask(const Value& mask, int64_t matrix, int64_t query, std::span<float> scores) {
  const int64_t rows = size_from_end(mask, -2);
  if (mask.shape.back() != std::ssize(scores) || rows == 0) throw NotKnown();
  std::vector<float> row(scores.size());
  load<float>(mask, (matrix * rows + query % rows) * std::ssize(row), row);
  for (size_t i = 0; i < row.size(); ++i)
    scores[i] += mask.dtype != DType::Bool ? row[i] : row[i] != 0 ? 0 : -INFINITY;
}

Bytes attention(const Node& node) {
  const Value& query = node.tensor("query");
  const Value& key = node.tensor("key");
  const Value value = last_axes_swapped(node.tensor("value"));
  const int64_t queries = size_from_end(query, -2);
  const int64_t keys = size_from_end(key, -2);
  const int64_t width = size_from_end(value, -2);
  require_time_for(2 * elements_in(query) * static_cast<double>(keys));
  constexpr int64_t kMostKeys = 1 << 20;  // each has a score for a panel of queries
  if (keys > kMostKeys) fail("attention over {} keys is too large to evaluate", keys);
  const Ints batch = batch_of(query);
  if (batch_of(key) != batch || batch_of(value) != batch) throw NotKnown();
  std::optional<Value> mask;
  if (node.has("attn_mask"))
    mask = reshaped(node.tensor("attn_mask"),
                    broadcast_shape(node.shape("attn_mask"), Ints(query.rank(), 1)));
  const Ints masks = matrices_of(mask.value_or(query), batch);
  const auto scale = static_cast<float>(1 / std::sqrt(size_of(query, -1)));
  std::vector<float> result(node.output().elements());
  for (int64_t head = 0; head < std::ssize(masks); ++head) {
    const Matrix key_rows(key, head * keys, keys);
    const Matrix value_columns(value, head * width, width);
    for (int64_t first = 0; first < queries; first += kPanelRows) {
      const int64_t count = std::min(kPanelRows, queries - first);
      Matrix weights(count, keys);
      std::vector<float> scores(count * keys);
      Matrix(query, head * queries + first, count).multiply(key_rows, scores.data(), keys);
      for (int64_t i = 0; i < count; ++i) {
        const std::span<float> row = weights.row(i);
        for (int64_t j = 0; j < keys; ++j) row[j] = scores[i * keys + j] * scale;
        if (mask) add_mask(*mask, masks[head], first + i, row);
        apply_softmax(row);
      }
      weights.multiply(value_columns, &result[(head * queries + first) * width], width);
    }
  }
  return stored(node.output().dtype, result);
}

}  // namespace

Kernels product_kernels() {
  return {{"linear", linear},
          {"matmul", matmul},
          {"einsum", einsum},
          {"scaled_dot_product_attention", attention}};
}

}  // namespace modelwhy::coreml
