#include "tasks/subject.h"

#include <algorithm>

#include "base/error.h"
#include "coreml/reader.h"

namespace modelwhy {
namespace {

void open_pte(const ModelOptions& options, Subject& subject) {
  const Model& model = subject.pte.emplace(open_model(options));
  const Graph& method = model.method(options.method);
  if (coreml::calls_coreml(method)) {
    subject.program = coreml::read_delegates(model, method, {.shapes = options.inputs.shapes});
  } else if (!subject.records.empty()) {
    fail("{}: is a record of Core ML, which {} does not call", subject.records[0].path, model.path);
  }
}

Ints largest_shape(const coreml::Input& input) {
  Ints shape = input.shape;
  for (const Ints& choice : input.enumerated) {
    if (element_count(choice) > element_count(shape)) shape = choice;
  }
  if (input.ranges.size() != shape.size()) return shape;
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(shape[i], input.ranges[i].high);
  return shape;
}

}  // namespace

Subject open_subject(const ModelOptions& options) {
  std::vector<std::string> paths = options.more_paths;
  paths.insert(paths.begin(), options.path);
  Subject subject;
  std::vector<std::string> models;
  for (const std::string& path : paths) {
    if (coreml::is_record(path)) {
      subject.records.push_back(coreml::read_record(path, options.method));
    } else {
      require_model(path);
      models.push_back(path);
    }
  }
  if (models.size() > 1)
    fail("{} and {} are both models; give one, or use `modelwhy compare`", models[0], models[1]);
  // The planner's dump is a whole program, with shapes.
  const auto dump = std::ranges::find_if(subject.records, &coreml::Record::holds_program);
  if (models.empty() && dump != subject.records.end()) models.push_back(dump->path);
  if (models.empty()) return subject;

  ModelOptions model = options;
  model.path = models[0];
  if (is_coreml_model(model.path)) {
    subject.program = coreml::read_program(model.path, {options.method, options.inputs.shapes});
  } else {
    open_pte(model, subject);
  }
  return subject;
}

std::optional<coreml::Program> at_largest_shapes(const Subject& subject,
                                                 const ModelOptions& options) {
  if (!subject.program || subject.program->stages.empty()) return std::nullopt;
  try {
    std::map<std::string, Ints> shapes;
    for (const coreml::Input& input : subject.program->stages[0].inputs) {
      if (input.is_flexible() && largest_shape(input) != input.shape)
        shapes[input.name] = largest_shape(input);
    }
    if (shapes.empty()) return std::nullopt;
    if (subject.pte)
      return coreml::read_delegates(*subject.pte, subject.pte->method(options.method),
                                    {.shapes = shapes});
    return coreml::read_program(subject.program->path, {options.method, shapes});
  } catch (const Error&) {
    return std::nullopt;  // bounds too large to count, or a format that holds one shape only
  }
}

}  // namespace modelwhy
