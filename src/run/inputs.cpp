#include "run/inputs.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "graph/elements.h"
#include "run/input_maker.h"
#include "run/input_names.h"
#include "run/npz.h"

namespace modelwhy {
namespace {

bool fits(const Value& wanted, const Ints& shape) {
  const Ints bounds = wanted.logical_shape();
  return wanted.dynamic ? std::ranges::equal(shape, bounds, std::less_equal()) : shape == bounds;
}

void require_fit(const Value& wanted, const Ints& shape, size_t position) {
  if (!fits(wanted, shape))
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

Values given_inputs(const Graph& graph, const std::vector<std::string>& names,
                    const std::string& path) {
  const Values arrays = read_npz(path);
  return within(path, [&] {
    if (arrays.size() != graph.inputs.size()) {
      fail("has {}, but the method is {}", count_of(arrays.size(), "array"), graph.signature());
    }
    const std::vector<size_t> places =
        places_of(arrays, names, [&](const Value& array, size_t input) {
          const Value& wanted = graph[graph.inputs[input]];
          if (!wanted.is_tensor()) return array.elements() == 1;
          return array.dtype == wanted.dtype && fits(wanted, array.logical_shape());
        });
    Values inputs(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i)
      inputs[places[i]] = as_input(arrays[i], graph[graph.inputs[places[i]]], places[i]);
    return inputs;
  });
}

std::vector<std::string> known_names(const Graph& graph, const InputOptions& options) {
  std::vector<std::string> names = keyword_names(graph);
  const auto recorded = options.names.find(graph.name);
  if (recorded == options.names.end() || recorded->second.size() != names.size()) return names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = recorded->second[i];
  }
  return names;
}

}  // namespace

Values made_up_inputs(const Graph& graph) { return InputMaker(graph).make(largest_shapes(graph)); }

Values example_inputs(const Model& model, const Graph& graph, const InputOptions& options) {
  const std::vector<std::string> names = known_names(graph, options);
  if (!options.npz_path.empty()) return given_inputs(graph, names, options.npz_path);
  std::vector<Ints> shapes = largest_shapes(graph);
  for (const auto& [name, shape] : options.shapes) {
    size_t i = 0;
    while (i < shapes.size() && name != std::to_string(i) && name != names[i]) ++i;
    if (i == shapes.size())
      fail("--shape: {} has no input '{}'; name inputs by position, from 0", graph.signature(),
           name);
    const Value& input = graph[graph.inputs[i]];
    within("--shape", [&, &shape = shape] { require_fit(input, shape, i); });
    shapes[i] = permuted(shape, input.dim_order);
  }
  return within(model.path, [&] { return InputMaker(graph).make(shapes); });
}

}  // namespace modelwhy
