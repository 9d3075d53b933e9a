// The ops whose results jump: they rank elements, round them, or place them by an index.

#include <algorithm>
#include <cmath>

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "ir/elements.h"

namespace modelwhy::coreml {
namespace {

// The first `count` elements along an axis once it is sorted, and their positions. Equal ones keep
// their order, and a NaN counts as the largest.
std::vector<Bytes> ranked_along(const Node& node, int64_t count, bool ascends, DType index_type) {
  const Value& x = node.tensor("x");
  const int64_t axis = axis_in(x.rank(), node.integer("axis", -1));
  Ints order = identity_order(x.rank());
  std::swap(order[axis], order.back());
  const Value rows = transposed(x, order);
  const int64_t length = x.shape[axis];
  if (count < 1 || count > length) throw NotKnown();
  Sink values(x.dtype);
  Sink positions(index_type);
  std::vector<double> row(length);
  for (int64_t first = 0, end = rows.elements(); first < end; first += length) {
    load<double>(rows, first, row);
    Ints places = identity_order(length);
    std::ranges::partial_sort(places, places.begin() + count, {}, [&](int64_t place) {
      const double number = std::isnan(row[place]) ? INFINITY : row[place];
      return std::pair(ascends ? number : -number, place);
    });
    for (int64_t i = 0; i < count; ++i) {
      values.push(row[places[i]]);
      positions.push(static_cast<double>(places[i]));
    }
  }
  Ints shape = rows.shape;
  shape.back() = count;
  return {transposed({.dtype = x.dtype, .shape = shape, .data = values.take()}, order).data,
          transposed({.dtype = index_type, .shape = shape, .data = positions.take()}, order).data};
}

std::vector<Bytes> top_k_of(const Node& node) {
  return ranked_along(node, node.integer("k", 1), node.flag("ascending"),
                      node.outputs().at(1)->dtype);
}

std::vector<Bytes> place_of_extreme(const Node& node) {
  return {ranked_along(node, 1, node.type() == "reduce_argmin", node.output().dtype)[1]};
}

std::vector<Bytes> sorting_order(const Node& node) {
  const auto length = static_cast<int64_t>(size_of(node.tensor("x"), node.integer("axis", -1)));
  return {ranked_along(node, length, node.flag("ascending"), node.output().dtype)[1]};
}

// Halves go to the even number, as in coremltools.
std::vector<Bytes> rounded_to_whole(const Node& node) {
  std::vector<double> numbers = loaded(node.tensor("x"));
  for (double& number : numbers) number = std::nearbyint(number);
  return {stored(node.output().dtype, numbers)};
}

std::vector<Bytes> one_hot_of(const Node& node) {
  const Ints& shape = node.output().shape;
  const int64_t axis = axis_in(shape.size(), node.integer("axis", -1));
  const int64_t inner = strides_of(shape)[axis];
  const std::vector<double> indices = loaded(node.tensor("indices"));
  const double on = number_or(node, "on_value", 1);
  const double off = number_or(node, "off_value", 0);
  Sink sink(node.output().dtype);
  for (int64_t i = 0, count = node.output().elements(); i < count; ++i) {
    const double index = indices.at(i / inner / shape[axis] * inner + i % inner);
    sink.push(index == static_cast<double>(i / inner % shape[axis]) ? on : off);
  }
  return {sink.take()};
}

template <Offsets (*kOffsets)(const Node&, const Ints&)>
std::vector<Bytes> scattered(const Node& node) {
  using D = double;
  static const std::map<std::string, D (*)(D, D)> modes = {
      {"update", [](D, D y) { return y; }},
      {"add", [](D x, D y) { return x + y; }},
      {"sub", [](D x, D y) { return x - y; }},
      {"mul", [](D x, D y) { return x * y; }},
      {"div", [](D x, D y) { return x / y; }},
      {"max", [](D x, D y) { return std::max(x, y); }},
      {"min", [](D x, D y) { return std::min(x, y); }}};
  const auto combine = modes.at(node.text("mode", "add"));
  std::vector<double> data = loaded(node.tensor("data"));
  Source updates(node.tensor("updates"));
  walk(kOffsets(node, node.shape("data")),
       [&](int64_t at) { data.at(at) = combine(data.at(at), updates.next()); });
  return {stored(node.output().dtype, data)};
}

}  // namespace

PartsKernels selection_kernels() {
  return {{"topk", top_k_of},
          {"reduce_argmax", place_of_extreme},
          {"reduce_argmin", place_of_extreme},
          {"argsort", sorting_order},
          {"round", rounded_to_whole},
          {"one_hot", one_hot_of},
          {"scatter", scattered<offsets_of_rows>},
          {"scatter_along_axis", scattered<offsets_along_axis>},
          {"scatter_nd", scattered<offsets_of_blocks>}};
}

}  // namespace modelwhy::coreml
