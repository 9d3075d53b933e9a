#include "tasks/subject.h"

#include <algorithm>

#include "analysis/shapes.h"
#include "backends/backends.h"
#include "base/error.h"
#include "device/coreml_inputs.h"
#include "device/method_inputs.h"
#include "formats/coreml/reader.h"
#include "tasks/coreml_functions.h"
#include "tasks/recorded_methods.h"
#include "tasks/sizing.h"
#include "tasks/whole.h"

namespace modelwhy {
namespace {

// Sampled stacks and Core ML's records are of one method, and go to the main one.
Subject main_subject(const ModelOptions& options, GivenFiles& files) {
  return {.options = options,
          .records = std::move(files.records),
          .etrecord = files.etrecord,
          .stack_paths = std::move(files.stack_paths)};
}

Subject other_subject(const ModelOptions& options, const GivenFiles& files) {
  return {.options = options, .etrecord = files.etrecord};
}

std::optional<Profile> saved_profile_of(const GivenFiles& files, const std::string& method) {
  for (const Profile& profile : files.saved) {
    if (profile.overview.method == method) return profile;
  }
  return std::nullopt;
}

InputOptions with_recorded_names(InputOptions inputs, const GivenFiles& files) {
  if (!files.etrecord) return inputs;
  for (const auto& [name, method] : files.etrecord->methods)
    inputs.names.emplace(name, method.input_names);
  return inputs;
}

void take_method(const std::shared_ptr<const Model>& model, const Graph& method, InputShare& share,
                 Subject& subject) {
  subject.options.method = method.name;
  subject.options.inputs = share.of(method.name);
  subject.pte = model;
  size_method(method, subject);
  if (!subject.program && !subject.records.empty()) {
    fail("{}: is a record of Core ML, which {} does not call", subject.records[0].path,
         model->path);
  }
}

// The subject has the function at its default size.
void take_function(InputShare& share, Subject& subject) {
  ModelOptions& options = subject.options;
  options.inputs = share.of(subject.program.value().graph.name);
  if (options.inputs.has_arrays() || !options.inputs.shapes.empty())
    subject.program = read_at_size(options.path, options.method, options.inputs);
  size_function(subject);
  assume_real_lengths(subject);
}

Subjects of_model(const std::shared_ptr<const Model>& model, const ModelOptions& options,
                  GivenFiles& files, bool wants_all) {
  Subjects subjects{{main_subject(options, files)}};
  Subject& first = subjects.methods[0];
  std::string name = options.method;
  if (files.recording) {
    name = match_methods(*files.recording, *model, options.method);
    subjects.workload = recorded_workload(*files.recording);
    first.recording = files.recording;
  } else if (!files.saved.empty()) {
    if (name.empty()) name = files.saved[0].overview.method;
    first.saved = saved_profile_of(files, name).value_or(files.saved[0]);
  }
  const Graph& main = model->method(name);
  InputShare share =
      share_among_methods(*model, with_recorded_names(options.inputs, files), options.method);
  take_method(model, main, share, first);
  std::vector<std::string> names;
  for (const Graph& method : model->methods) {
    names.push_back(method.name);
    if (!wants_all || &method == &main || method.ops.empty()) continue;
    Subject& subject = subjects.methods.emplace_back(other_subject(options, files));
    if (subjects.workload.calls.contains(method.name)) subject.recording = files.recording;
    subject.saved = saved_profile_of(files, method.name);
    take_method(model, method, share, subject);
  }
  require_methods(options.workload, model->path, names);
  return subjects;
}

Subjects of_pte(const ModelOptions& options, GivenFiles& files, bool wants_all) {
  const auto model = std::make_shared<const Model>(open_backends(open_model(options)));
  return of_model(model, options, files, wants_all);
}

Subjects of_coreml(const ModelOptions& options, GivenFiles& files, bool wants_all) {
  Subjects subjects{{main_subject(options, files)}};
  const coreml::Program& main =
      subjects.methods[0].program.emplace(coreml::read_program(options.path, {options.method}));
  InputShare share = share_among_coreml_functions(main, options.inputs, options.method);
  take_function(share, subjects.methods[0]);
  std::vector<std::string> others = main.functions;
  require_methods(options.workload, options.path, others);
  if (!wants_all || !std::erase(others, main.graph.name)) return subjects;
  std::vector<std::string> warnings;
  for (const std::string& name : others) {
    Subject subject = other_subject(options, files);
    subject.options.method = name;
    try {
      subject.program = coreml::read_program(options.path, {name});
    } catch (const Error& error) {
      warnings.push_back(fmt::format("function '{}' was left out: {}", name, error.what()));
      continue;
    }
    take_function(share, subject);
    subjects.methods.push_back(std::move(subject));
  }
  for (Subject& subject : subjects.methods) subject.program->warnings = warnings;
  return subjects;
}

Subjects of_recording(const ModelOptions& options, GivenFiles& files, bool wants_all) {
  std::vector<std::string> names =
      name_methods(*files.recording, files.etrecord.get(), options.method);
  Subjects subjects{.workload = recorded_workload(*files.recording)};
  for (size_t i = 0; i < (wants_all ? names.size() : 1); ++i) {
    Subject& subject = subjects.methods.emplace_back(i == 0 ? main_subject(options, files)
                                                            : other_subject(options, files));
    subject.options.method = names[i];
    subject.recording = files.recording;
  }
  std::erase(names, "");
  require_methods(options.workload, options.path, names);
  return subjects;
}

Subjects without_model(const ModelOptions& options, GivenFiles& files, bool wants_all) {
  if (files.recording) return of_recording(options, files, wants_all);
  Subjects subjects{{main_subject(options, files)}};
  std::vector<std::string> names;
  for (const Profile& profile : files.saved) names.push_back(profile.overview.method);
  if (const auto& records = subjects.methods[0].records; names.empty() && !records.empty())
    names = records[0].functions;
  require_methods(options.workload, options.path, names);
  if (files.saved.empty()) return subjects;
  subjects.methods[0].saved = saved_profile_of(files, options.method).value_or(files.saved[0]);
  for (size_t i = 1; wants_all && i < files.saved.size(); ++i)
    subjects.methods.emplace_back(other_subject(options, files)).saved = std::move(files.saved[i]);
  return subjects;
}

void require_one_runtime(const Subject& subject, const GivenFiles& files) {
  const bool is_executorch = !subject.program && (subject.pte || files.has_times());
  if (!subject.stack_paths.empty() && !is_executorch)
    fail("{}: holds sampled stacks, which show nothing of Core ML's ops; give it alone",
         subject.stack_paths[0]);
  if (subject.pte) return;
  if (files.has_times() && (subject.program || !subject.records.empty()))
    fail("{}: is of ExecuTorch, and {} of Core ML; give the .pte that it was recorded from",
         files.timed_path(), subject.program ? subject.program->path : subject.records[0].path);
  if (subject.etrecord && !files.has_times())
    fail("{}: is an ETRecord; give the .pte or the ETDump with it", subject.etrecord->path);
}

Subjects open_methods(ModelOptions options, bool wants_all) {
  GivenFiles files = sort_files(options);
  std::vector<std::string>& models = files.models;
  if (models.size() > 1)
    fail("{} and {} are both models; give one, or use `modelwhy compare`", models[0], models[1]);
  // The planner's dump is a whole program, with shapes.
  const auto dump = std::ranges::find_if(files.records, &coreml::Record::holds_program);
  if (models.empty() && dump != files.records.end()) models.push_back(dump->path);
  if (!models.empty()) options.path = models[0];
  Subjects subjects = models.empty()                  ? without_model(options, files, wants_all)
                      : is_coreml_model(options.path) ? of_coreml(options, files, wants_all)
                                                      : of_pte(options, files, wants_all);
  require_one_runtime(subjects.methods[0], files);
  if (!subjects.methods[0].pte) share_among_functions(subjects.methods, wants_all);
  if (options.workload.is_known()) subjects.workload = options.workload;
  return subjects;
}

}  // namespace

Subjects open_subjects(const ModelOptions& options) {
  return open_methods(options, options.method.empty());
}

Subjects open_subjects(const std::shared_ptr<const Model>& model, const ModelOptions& options) {
  GivenFiles none;
  return of_model(model, options, none, options.method.empty());
}

Subject open_subject(const ModelOptions& options) {
  return std::move(open_methods(options, false).methods[0]);
}

void note_size(const Subject& subject, Overview& overview, OpTable& ops) {
  if (!subject.size) return;
  overview.size = subject.size;
  const bool is_unknown = subject.size->source == InputSize::Source::Unknown;
  if (!is_unknown && (!subject.graph || ops.planning || ops.basis != Basis::Measured)) return;
  for (OpRow& row : ops.rows) {
    if (!is_unknown && !analysis::touches_bound(*subject.graph, subject.graph->ops.at(row.op)))
      continue;
    row.has_work = false;
    row.flops = row.bytes = 0;
    row.least_ms.reset();
  }
}

std::optional<coreml::Program> at_largest_shapes(const Subject& subject) {
  if (!subject.program || subject.program->stages.empty()) return std::nullopt;
  try {
    std::map<std::string, Ints> shapes;
    for (const coreml::Input& input : subject.program->stages[0].inputs) {
      if (input.is_flexible() && largest_shape(input) != input.shape)
        shapes[input.name] = largest_shape(input);
    }
    if (shapes.empty()) return std::nullopt;
    if (subject.pte)
      return coreml::read_delegates(*subject.pte, *subject.graph, {.shapes = shapes});
    return coreml::read_program(subject.program->path, {subject.options.method, shapes});
  } catch (const Error&) {
    return std::nullopt;  // bounds too large to count, or a format that holds one shape only
  }
}

}  // namespace modelwhy
