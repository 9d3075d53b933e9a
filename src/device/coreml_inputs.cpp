#include "device/coreml_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/evaluate/whole_program.h"
#include "formats/coreml/payload.h"
#include "formats/coreml/read/input_shapes.h"
#include "formats/coreml/reader.h"

namespace modelwhy {
namespace {

bool is_position(const std::string& name) {
  return name.find_first_not_of("0123456789") == std::string::npos;
}

// A name that is a number stays a name.
void name_positions(const coreml::Program& program, std::map<std::string, Ints>& shapes) {
  const std::vector<coreml::Input> inputs = coreml::fed_inputs(program);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string position = std::to_string(i);
    if (std::ranges::count(inputs, position, &coreml::Input::name) > 0) continue;
    if (auto entry = shapes.extract(position)) shapes.emplace(inputs[i].name, entry.mapped());
  }
}

}  // namespace

InputShare share_among_coreml_functions(const coreml::Program& main, const InputOptions& options,
                                        const std::string& function) {
  const std::vector<std::string> one = {main.graph.name};
  const std::vector<std::string>& all = main.functions.empty() ? one : main.functions;
  return {options, main.path, all, function.empty() ? all : one,
          [path = main.path](const std::string& name, InputOptions own, InputShare::Extent) {
            read_at_size(path, name, own);
          }};
}

coreml::Program read_at_size(const std::string& path, const std::string& function,
                             InputOptions& options) {
  const bool has_positions = std::ranges::any_of(
      options.shapes, [](const auto& entry) { return is_position(entry.first); });
  if (!has_positions && !options.has_arrays())
    return coreml::read_program(path, {function, options.shapes});
  coreml::Program usual = coreml::read_program(path, {function});
  name_positions(usual, options.shapes);
  std::map<std::string, Ints> shapes = options.shapes;
  if (options.has_arrays()) {
    for (const Value& array : coreml_arrays(usual, options.npz_path, Arrays::ForSomeInputs)) {
      const Ints& stated = shapes.emplace(array.name, array.shape).first->second;
      if (stated == array.shape) continue;
      fail("--shape: input '{}' is given as both {} and {}", array.name,
           coreml::format_shape(array.shape), coreml::format_shape(stated));
    }
  }
  const auto is_usual = [&](const auto& entry) {
    return std::ranges::any_of(usual.graph.inputs, [&](ValueId id) {
      const Value& input = usual.graph[id];
      return input.name == entry.first && input.sizing.sized && input.shape == entry.second;
    });
  };
  return std::ranges::all_of(shapes, is_usual) ? usual
                                               : coreml::read_program(path, {function, shapes});
}

std::vector<Values> coreml_samples(const coreml::Program& program, const std::string& npz_path,
                                   Arrays extent, size_t most) {
  std::vector<WantedArray> wanted;
  for (const coreml::Input& input : coreml::fed_inputs(program)) {
    wanted.push_back(
        {.name = input.name,
         .dtype = input.dtype,
         .rank = input.shape.size(),
         .takes = [input](const Ints& shape) { return coreml::accepts(input, shape); },
         .type = fmt::format("{} {}", input.is_image ? "an image of" : name_of(input.dtype),
                             input.allowed_shapes()),
         .is_image = input.is_image});
  }
  return read_samples(npz_path, wanted, extent, most);
}

Values coreml_arrays(const coreml::Program& program, const std::string& npz_path, Arrays extent) {
  return coreml_samples(program, npz_path, extent, 1)[0];
}

std::map<std::string, ValueId> coreml_arguments(const Graph& method,
                                                const coreml::Program& program) {
  std::map<std::string, ValueId> arguments;
  if (std::ranges::count_if(method.ops, coreml::is_coreml_call) != std::ssize(program.stages))
    return arguments;
  auto stage = program.stages.begin();
  for (const Op& call : method.ops) {
    if (!coreml::is_coreml_call(call)) continue;
    for (const coreml::Input& input : stage++->inputs) {
      if (!input.is_state && input.position < call.inputs.size())
        arguments.emplace(input.name, call.inputs[input.position]);
    }
  }
  return arguments;
}

}  // namespace modelwhy
