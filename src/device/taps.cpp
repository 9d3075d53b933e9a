#include "device/taps.h"

#include "formats/executorch/writer.h"

namespace modelwhy {

Graph with_taps(Graph method, std::span<const ValueId> taps) {
  method.outputs.insert(method.outputs.end(), taps.begin(), taps.end());
  return method;
}

MethodFile write_alone(const Model& model, Graph method, const std::string& path) {
  MethodFile program{path, model.data_paths, method.name};
  method.metadata.clear();
  executorch::write_pte({.methods = {std::move(method)}, .named_data = model.named_data}, path);
  return program;
}

Values results_of(Graph graph, const RunOptions& options) {
  TempDir scratch;
  const MethodFile program = write_alone({}, std::move(graph), scratch.new_path(".pte"));
  Runner runner(options);
  return runner.run(runner.load(program), {});
}

}  // namespace modelwhy
