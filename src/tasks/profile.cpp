#include "tasks/profile.h"

#include "base/error.h"
#include "run/measure.h"

namespace modelwhy {

Measurement measure_method(const Model& model, const Graph& method, const Values& inputs,
                           const RunOptions& options) {
  require_weights(model);
  return within(model.path,
                [&] { return measure(program_of(model, method), method, inputs, options); });
}

Profile profile(const ModelOptions& options) {
  const Model model = open_model(options);
  const Graph& method = model.method(options.method);
  const Measurement measurement =
      measure_method(model, method, example_inputs(method, options.inputs), options.run);
  return {overview_of(model, method), measurement, executorch_op_table(method, measurement.times)};
}

}  // namespace modelwhy
