#include "device/inputs.h"

#include "base/error.h"
#include "device/input_maker.h"
#include "device/method_inputs.h"

namespace modelwhy {

Values made_up_inputs(const Graph& graph) { return InputMaker(graph).make(largest_shapes(graph)); }

Values example_inputs(const Model& model, const Graph& graph, const InputOptions& options) {
  const Graph& method = model.method(graph.name);  // with its bounds
  const InputOptions own = share_among_methods(model, options).of(method.name);
  Values inputs = sized_inputs(model, method, own);
  if (own.has_arrays()) return inputs;
  std::vector<Ints> shapes;
  shapes.reserve(inputs.size());
  for (const Value& input : inputs) shapes.push_back(input.shape);
  return within(model.path, [&] { return InputMaker(method).make(shapes); });
}

}  // namespace modelwhy
