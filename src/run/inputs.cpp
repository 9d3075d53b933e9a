#include "run/inputs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "graph/elements.h"
#include "run/input_uses.h"
#include "run/npz.h"

namespace modelwhy {
namespace {

// Twice the caches of an 8B language model with 8,192 tokens. docs/trust.md states it.
constexpr int64_t kMostElements = 1 << 30;

// What the elements of one call are like.
struct Filling {
  enum class Floats : uint8_t { Normal, Positive, Zero };
  Floats floats = Floats::Normal;
  double off = 0;          // the share of each mask that is off
  bool scattered = false;  // anywhere, rather than at the end of its last axis
};

class InputMaker {
 public:
  explicit InputMaker(const Graph& graph)
      : graph_(graph), limits_(index_limits(graph)), masks_(additive_masks(graph)) {}

  Values make(const std::vector<Ints>& shapes, const Filling& filling = {}) {
    Values values;
    int64_t total = 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      Value& value = values.emplace_back(graph_[graph_.inputs[i]]);
      value.shape = shapes[i];
      require_within_limit(total += value.elements(), kMostElements, "elements in its inputs");
    }
    for (size_t i = 0; i < values.size(); ++i) {
      Value& value = values[i];
      if (!value.is_tensor()) continue;
      std::vector<double> elements(value.elements());
      const int64_t row = value.shape.empty() ? 1 : value.shape.back();
      for (int64_t j = 0; j < std::ssize(elements); ++j) {
        const auto place = static_cast<double>(filling.scattered ? random_() % row : j % row);
        const bool is_on = place < (1 - filling.off) * static_cast<double>(row);
        elements[j] = is_float(value.dtype) ? real(filling.floats, is_on || !masks_[i])
                                            : whole(value.dtype, limits_[i], is_on);
      }
      value.data = encode_elements(value.dtype, elements);
    }
    return values;
  }

 private:
  double real(Filling::Floats floats, bool is_on) {
    if (!is_on) return -std::numeric_limits<double>::infinity();
    if (floats == Filling::Floats::Zero) return 0;
    return floats == Filling::Floats::Positive ? std::uniform_real_distribution(0.01, 0.99)(random_)
                                               : std::normal_distribution()(random_);
  }

  double whole(DType dtype, int64_t limit, bool is_on) {
    if (dtype == DType::U8 || dtype == DType::I8)
      limit = limit > 0 ? std::min<int64_t>(limit, INT8_MAX) : INT8_MAX;
    if (limit == 0 || dtype == DType::Bool) return is_on ? 1 : 0;
    return static_cast<double>(random_() % limit);
  }

  const Graph& graph_;
  Ints limits_;
  std::vector<bool> masks_;
  std::mt19937_64 random_{1};
};

void require_fit(const Value& wanted, const Ints& shape, size_t position) {
  const Ints bounds = wanted.logical_shape();
  const bool fits =
      wanted.dynamic ? std::ranges::equal(shape, bounds, std::less_equal()) : shape == bounds;
  if (!fits)
    fail("input {} is {}, so it cannot be {}", position, wanted.describe(),
         describe(wanted.dtype, shape));
}

Value as_input(Value array, const Value& wanted, size_t position) {
  if (!wanted.is_tensor()) {
    if (array.elements() != 1) fail("input {} is a number, not {}", position, array.describe());
    Value number = wanted;
    const double element = element_at(array.dtype, array.data, 0);
    number.literal = Attr{.type = wanted.literal.value_or(Attr()).type,
                          .integer = std::llround(element),
                          .real = element};
    return number;
  }
  if (array.dtype != wanted.dtype)
    fail("input {} is {}, but {} is {}", position, wanted.describe(), array.name, array.describe());
  require_fit(wanted, array.logical_shape(), position);
  if (array.dim_order == wanted.dim_order) return array;
  const Ints to_logical =
      array.dim_order.empty() ? identity_order(array.rank()) : inverse_of(array.dim_order);
  const Ints order = permuted(to_logical, wanted.dim_order);
  array.data = transposed_data(array, order);
  array.shape = permuted(array.shape, order);
  array.dim_order = wanted.dim_order;
  return array;
}

Values given_inputs(const Graph& graph, const std::string& path) {
  Values arrays = read_npz(path);
  return within(path, [&] {
    if (arrays.size() != graph.inputs.size()) {
      fail("has {}, but the method is {}", count_of(arrays.size(), "array"), graph.signature());
    }
    for (size_t i = 0; i < arrays.size(); ++i)
      arrays[i] = as_input(arrays[i], graph[graph.inputs[i]], i);
    return arrays;
  });
}

std::vector<Ints> largest_shapes(const Graph& graph) {
  std::vector<Ints> shapes;
  shapes.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) shapes.push_back(graph[input].shape);
  return shapes;
}

// Axes with one bound are taken to be one symbol, and shrink together.
std::vector<Ints> shrunk_shapes(const Graph& graph, int64_t bound, int64_t size) {
  std::vector<Ints> shapes = largest_shapes(graph);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (graph[graph.inputs[i]].dynamic) std::ranges::replace(shapes[i], bound, size);
  }
  return shapes;
}

}  // namespace

Values made_up_inputs(const Graph& graph) { return InputMaker(graph).make(largest_shapes(graph)); }

Values example_inputs(const Model& model, const Graph& graph, const InputOptions& options) {
  if (!options.npz_path.empty()) return given_inputs(graph, options.npz_path);
  std::vector<Ints> shapes = largest_shapes(graph);
  for (const auto& [name, shape] : options.shapes) {
    size_t i = 0;
    while (i < shapes.size() && name != std::to_string(i) && name != graph[graph.inputs[i]].name)
      ++i;
    if (i == shapes.size())
      fail("--shape: {} has no input '{}'; name inputs by position, from 0", graph.signature(),
           name);
    const Value& input = graph[graph.inputs[i]];
    within("--shape", [&, &shape = shape] { require_fit(input, shape, i); });
    shapes[i] = permuted(shape, input.dim_order);
  }
  return within(model.path, [&] { return InputMaker(graph).make(shapes); });
}

std::vector<Values> varied_inputs(const Graph& graph, const Values& example) {
  if (graph.inputs.empty()) return {example, example};
  constexpr double kSomeOff = 0.3;
  InputMaker maker(graph);
  const std::vector<Ints> largest = largest_shapes(graph);
  maker.make(largest);  // these may be the example
  std::vector calls = {example, maker.make(largest, {.off = kSomeOff}),
                       maker.make(largest, {.off = 1})};
  for (const int64_t bound : varying_bounds(graph)) {
    // Half, in case sizes must be multiples; an odd size; and the least that export allows. A size
    // of 1 would broadcast along an axis that is really fixed.
    for (const int64_t size : std::set<int64_t>{bound / 2, bound / 3 | 1, 2}) {
      if (size >= 2 && size < bound)
        calls.push_back(maker.make(shrunk_shapes(graph, bound, size), {.off = kSomeOff}));
    }
  }
  // A logarithm or a root of the others gives NaNs, which would agree whatever came after.
  calls.push_back(maker.make(largest, {Filling::Floats::Positive, kSomeOff, true}));
  calls.push_back(maker.make(largest));
  // A branch may go wrong only when it is taken again.
  if (std::ranges::count(graph.ops, Kind::Jump, &Op::kind) > 0)
    calls.push_back(maker.make(largest, {.off = 1}));
  return calls;
}

Values zero_inputs(const Graph& graph) {
  return InputMaker(graph).make(largest_shapes(graph), {Filling::Floats::Zero});
}

}  // namespace modelwhy
