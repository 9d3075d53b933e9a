#pragma once

#include <string>
#include <vector>

#include "device/inputs.h"
#include "evaluate/accuracy.h"
#include "ir/graph.h"
#include "profile/wall.h"
#include "profile/workload.h"

namespace modelwhy {

// What every command that takes a model is told.
struct ModelOptions {
  std::string path;
  std::vector<std::string> data_paths;
  std::string method;
  InputOptions inputs;
  UserMetric metric;  // the user's own, if there is one
  RunOptions run;
  bool may_run = true;
  std::string runner;             // "bundled" or "python"; empty chooses by the model's ops
  std::vector<Setting> settings;  // to time in turns; the first is also in `run`
  bool has_given_cache = false;   // else the weight cache is as in an app on the device
  WallOptions wall;
  Workload workload;

  std::vector<std::string> more_paths;  // any one of these and `path` may be the model
  std::string compute_units;
  std::string rates_path;
  std::string target;  // of predicted times in a .pte: a name, a path or nothing
  std::string chip;    // what --target names for Core ML
  std::optional<double> ticks_per_second;  // of an ETDump
};

// For a method that is alone in its runner. Two files in one process could be given each other's
// weights by the cache, so they are compared without it.
RunOptions as_in_an_app(const ModelOptions& options);

// These tell the format by content. A file of another kind is named as what it is.
bool is_coreml_model(const std::string& path);
void require_model(const std::string& path);
// For a .pte.
Model open_model(const ModelOptions& options);

// Fails, naming the file, if some of the model's weights were not given.
void require_weights(const Model& model);

}  // namespace modelwhy
