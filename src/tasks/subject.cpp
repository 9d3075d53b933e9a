#include "tasks/subject.h"

#include <algorithm>

#include "base/error.h"
#include "coreml/reader.h"
#include "tasks/recorded.h"
#include "tasks/saved_profile.h"
#include "traces/executorch/etdump.h"
#include "traces/executorch/recording_file.h"
#include "traces/stacks/reader.h"

namespace modelwhy {
namespace {

void open_pte(const ModelOptions& options, Subject& subject) {
  const Model& model = subject.pte.emplace(open_model(options));
  subject.method = options.method;
  if (subject.recording)
    subject.method = recorded_method(*subject.recording, model, options.method);
  if (subject.saved && options.method.empty()) subject.method = subject.saved->overview.method;
  const Graph& method = model.method(subject.method);
  if (coreml::calls_coreml(method)) {
    subject.program = coreml::read_delegates(model, method, {.shapes = options.inputs.shapes});
  } else if (!subject.records.empty()) {
    fail("{}: is a record of Core ML, which {} does not call", subject.records[0].path, model.path);
  }
}

const std::string& timed_path(const Subject& subject) {
  return subject.recording ? subject.recording->path : subject.saved->measurement.recorded_in;
}

// False if `path` is not evidence.
bool take_evidence(const std::string& path, const ModelOptions& options, Subject& subject) {
  const bool is_saved = is_saved_profile(path);
  if (is_saved || executorch::is_recording(path)) {
    if (subject.has_times())
      fail("{} and {} both hold timings; give one, or use `modelwhy compare`", timed_path(subject),
           path);
    if (is_saved) {
      subject.saved = read_saved_profile(path);
    } else {
      subject.recording = executorch::read_recording(
          path, options.ticks_per_second.value_or(executorch::kPosixTicksPerSecond));
    }
  } else if (executorch::is_etrecord(path)) {
    subject.etrecord = executorch::read_etrecord(path);
  } else if (coreml::is_record(path)) {
    subject.records.push_back(coreml::read_record(path, options.method));
  } else if (is_stacks(path)) {
    subject.stack_paths.push_back(path);
  } else {
    return false;
  }
  return true;
}

void require_one_runtime(const Subject& subject) {
  const bool is_executorch = !subject.program && (subject.pte || subject.has_times());
  if (!subject.stack_paths.empty() && !is_executorch)
    fail("{}: holds sampled stacks, which show nothing of Core ML's ops; give it alone",
         subject.stack_paths[0]);
  if (subject.pte) return;
  if (subject.has_times() && (subject.program || !subject.records.empty()))
    fail("{}: is of ExecuTorch, and {} of Core ML; give the .pte that it was recorded from",
         timed_path(subject), subject.program ? subject.program->path : subject.records[0].path);
  if (subject.etrecord && !subject.has_times())
    fail("{}: is an ETRecord; give the .pte or the ETDump with it", subject.etrecord->path);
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
    if (take_evidence(path, options, subject)) continue;
    require_model(path);
    models.push_back(path);
  }
  if (models.size() > 1)
    fail("{} and {} are both models; give one, or use `modelwhy compare`", models[0], models[1]);
  // The planner's dump is a whole program, with shapes.
  const auto dump = std::ranges::find_if(subject.records, &coreml::Record::holds_program);
  if (models.empty() && dump != subject.records.end()) models.push_back(dump->path);
  if (!models.empty()) {
    ModelOptions model = options;
    model.path = models[0];
    if (is_coreml_model(model.path)) {
      subject.program = coreml::read_program(model.path, {options.method, options.inputs.shapes});
    } else {
      open_pte(model, subject);
    }
  }
  require_one_runtime(subject);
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
