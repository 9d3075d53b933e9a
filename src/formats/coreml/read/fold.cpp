#include "formats/coreml/read/fold.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "evaluate/functions.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/literals.h"

namespace modelwhy::coreml {
namespace {

using Numbers = std::vector<double>;

// A list of sizes, or a pair of paddings for each axis, with room to spare.
constexpr int64_t kMostFolded = 32;

// Element `index` of a tensor of `shape` is element `offset_of(position)` of `source`.
template <typename OffsetOf>
Numbers rearranged(const Numbers& source, const Ints& shape, OffsetOf&& offset_of) {
  if (extent_of(shape) > kMostFolded) throw NotKnown();
  Numbers result(element_count(shape));
  Ints position(shape.size());
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    int64_t rest = index;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      position[axis] = rest % shape[axis];
    }
    result[index] = source.at(offset_of(position));
  }
  return result;
}

// Serves broadcasting and tiling alike.
Numbers repeated(const Value& value, const Ints& shape) {
  return rearranged(contents_of(value), shape, [&](const Ints& position) {
    int64_t offset = 0;
    for (size_t i = 0; i < value.rank(); ++i) {
      const int64_t size = std::max<int64_t>(value.shape[i], 1);
      offset = offset * size + position.at(shape.size() - value.rank() + i) % size;
    }
    return offset;
  });
}

Numbers elementwise(const Node& node) {
  // Sizes are computed with these, and never with what a device only approximates.
  static const std::set<std::string_view> kApproximated = {"cos",        "elu",     "erf", "exp",
                                                           "leaky_relu", "sigmoid", "sin", "tanh"};
  const reference::Function rounding = [](double x, double) { return std::round(x); };
  const reference::Function function =
      node.type() == "round" ? rounding : reference::function_of_mil(node.type());
  if ((function == nullptr && node.type() != "linear_activation") ||
      kApproximated.contains(node.type()))
    throw NotKnown();
  const Ints& shape = node.output().shape;
  Numbers result = repeated(node.tensor("x"), shape);
  if (function == nullptr) {
    for (double& x : result) x = x * node.numbers("alpha").at(0) + node.numbers("beta").at(0);
    return result;
  }
  // A network's layer with one input takes its second operand as the parameter `alpha`.
  Numbers other = result;
  if (node.has("y")) {
    other = repeated(node.tensor("y"), shape);
  } else if (node.has("alpha")) {
    std::ranges::fill(other, node.numbers("alpha").at(0));
  }
  std::ranges::transform(result, other, result.begin(), function);
  return result;
}

Numbers select(const Node& node) {
  const Ints& shape = node.output().shape;
  const Numbers condition = repeated(node.tensor("cond"), shape);
  const Numbers otherwise = repeated(node.tensor("b"), shape);
  Numbers result = repeated(node.tensor("a"), shape);
  for (size_t i = 0; i < result.size(); ++i) {
    if (condition[i] == 0) result[i] = otherwise[i];
  }
  return result;
}

Numbers fold_concat(const Node& node) {
  const Ints& shape = node.output().shape;
  const std::vector<const Value*> values = node.tensors("values");
  int64_t rows = element_count(part_of(shape, 0, axis_in(shape.size(), node.integer("axis"))));
  if (node.flag("interleave")) {
    if (shape.size() != 1) throw NotKnown();
    rows = values[0]->elements();
  }
  Numbers result;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Value* value : values) {
      const Numbers part = contents_of(*value);
      const int64_t length = std::ssize(part) / rows;
      result.insert(result.end(), part.begin() + row * length, part.begin() + (row + 1) * length);
    }
  }
  return result;
}

Numbers fold_slice(const Node& node) {
  const Numbers source = node.numbers("x");
  node.numbers("begin");  // spans_of() does without it where only sizes are asked for
  const std::vector<Span> spans = spans_of(node);
  Ints counts;
  for (const Span& span : spans) counts.push_back(span.count);
  return rearranged(source, counts, [&](const Ints& position) {
    int64_t offset = 0;
    for (size_t i = 0; i < spans.size(); ++i) {
      offset = offset * node.shape()[i] + spans[i].first + position[i] * spans[i].step;
    }
    return offset;
  });
}

Numbers fold_gather(const Node& node) {
  if (node.shape().size() != 1) throw NotKnown();
  const Numbers source = node.numbers("x");
  Numbers result;
  for (const int64_t index : node.ints("indices")) {
    result.push_back(source.at(index < 0 ? index + std::ssize(source) : index));
  }
  return result;
}

Numbers scatter(const Node& node) {
  if (node.shape("data").size() != 1 || node.text("mode", "add") != "update") throw NotKnown();
  Numbers result = node.numbers("data");
  const Numbers updates = node.numbers("updates");
  const Ints indices = node.ints("indices");
  for (size_t i = 0; i < indices.size(); ++i) {
    result.at(indices[i] < 0 ? indices[i] + std::ssize(result) : indices[i]) = updates.at(i);
  }
  return result;
}

Numbers fold_reduce(const Node& node) {
  const Numbers source = node.numbers("x");
  if (node.output().elements() != 1 || source.empty()) throw NotKnown();
  if (node.type() == "reduce_max") return {std::ranges::max(source)};
  if (node.type() == "reduce_min") return {std::ranges::min(source)};
  const bool is_matmul_or_conv = node.type() == "reduce_prod";
  if (!is_matmul_or_conv && node.type() != "reduce_sum") throw NotKnown();
  double total = is_matmul_or_conv ? 1 : 0;
  for (const double x : source) total = is_matmul_or_conv ? total * x : total + x;
  return {total};
}

Numbers evaluate(const Node& node) {
  const std::string& type = node.type();
  const Value& output = node.output();
  if (type == "shape") return {node.shape().begin(), node.shape().end()};
  if (type == "cast" && output.dtype == DType::Bool) {
    Numbers truths = node.numbers("x");
    for (double& x : truths) x = x != 0 ? 1 : 0;
    return truths;
  }
  if (type == "cast" || node.family() == Family::Reshape) return node.numbers("x");
  if (type == "concat" || type == "stack") return fold_concat(node);
  if (type == "slice_by_index" || type == "slice_by_size") return fold_slice(node);
  if (type == "gather" || type == "gather_along_axis") return fold_gather(node);
  if (type == "select") return select(node);
  if (type == "tile" || type == "broadcast_to") return repeated(node.tensor("x"), output.shape);
  if (node.family() == Family::Scatter) return scatter(node);
  if (node.family() == Family::Reduce) return fold_reduce(node);
  if (node.family() != Family::Fill && type != "range_1d") return elementwise(node);
  const bool is_range = type == "range_1d";
  Numbers result(output.elements(), node.numbers(is_range ? "start" : "value").at(0));
  for (size_t i = 0; is_range && i < result.size(); ++i) {
    result[i] += static_cast<double>(i) * node.numbers("step").at(0);
  }
  return result;
}

}  // namespace

std::optional<std::vector<double>> fold_sizes(const Node& node) {
  if (node.op().outputs.size() != 1) return std::nullopt;
  const Value& output = node.output();
  const bool is_small = output.sizing.sized && output.is_tensor() && output.elements() > 0 &&
                        output.elements() <= kMostFolded;
  if (!is_small || output.dtype > DType::F64 || output.dtype == DType::I4) return std::nullopt;
  const auto is_large = [](const Value* input) {
    return extent_of(input->shape) > kMostKeptElements;
  };
  const bool reads_inputs = node.type() != "shape" && node.family() != Family::Fill;
  try {
    if (reads_inputs && std::ranges::any_of(node.inputs(), is_large)) return std::nullopt;
    Numbers result = evaluate(node);
    const auto is_a_size = [&](double number) {
      return std::abs(number) <= INT32_MAX && is_in_range(output.dtype, number);
    };
    if (std::ssize(result) == output.elements() && std::ranges::all_of(result, is_a_size)) {
      return result;
    }
    return std::nullopt;
  } catch (const std::exception&) {  // not known, or an index out of range: no sizes either way
    return std::nullopt;
  }
}

}  // namespace modelwhy::coreml
