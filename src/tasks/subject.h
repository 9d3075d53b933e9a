#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/coreml/program.h"
#include "profile/workload.h"
#include "tasks/evidence.h"

namespace modelwhy {

// One method or function of a model, with the evidence that is of it. Either may be missing.
struct Subject {
  ModelOptions options;  // as they apply to this method; its inputs name no method
  std::shared_ptr<const Model> pte;
  // The method of the .pte at the user's size. Its ops and values are numbered as in the file's own
  // graph, and a value is `dynamic` only if no more than its bound is known.
  std::shared_ptr<const Graph> graph;
  std::optional<coreml::Program> program;  // also for a .pte that calls Core ML
  std::vector<coreml::Record> records;
  std::shared_ptr<const Recording> recording;  // at most one of these two
  std::optional<Profile> saved;
  std::shared_ptr<const executorch::EtRecord> etrecord;
  std::vector<std::string> stack_paths;
  std::optional<InputSize> size;

  bool has_times() const { return recording || saved; }
};

struct Subjects {
  // The main one is first: the one asked for, or recorded, or else the model's default.
  std::vector<Subject> methods;
  Workload workload;
};

// Every method that has ops, or the one that the options name.
Subjects open_subjects(const ModelOptions& options);
// The same of a .pte that has been read, without evidence.
Subjects open_subjects(const std::shared_ptr<const Model>& model, const ModelOptions& options);
// The main one alone.
Subject open_subject(const ModelOptions& options);

// Names the subject's size in a result. A measured time is never set beside the work of a bound.
void note_size(const Subject& subject, Overview& overview, OpTable& ops);

// The program again, with each flexible input at its largest shape. Nothing if none can grow.
std::optional<coreml::Program> at_largest_shapes(const Subject& subject);

}  // namespace modelwhy
