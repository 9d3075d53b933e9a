#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "passes/coreml/repairer.h"
#include "rules/finding.h"

namespace modelwhy {

// What `explain` predicts of one file, or of all the parts of a split model.
struct CoreMLFacts {
  size_t ops = 0;
  std::map<std::string, size_t> ops_by_device;
  size_t switches = 0;
  std::vector<std::pair<std::string, Severity>> findings;  // by id, the gravest first
};

// What `fix` did to Core ML models, beyond what it reports for any file.
struct CoreMLRepair {
  struct LeftAlone {
    std::string pass;
    std::string reason;
    std::vector<std::string> ops;  // by the names of their outputs
  };
  struct Function {
    std::string name;
    CoreMLFacts before;
    CoreMLFacts after;
  };
  struct Part {
    std::string path;
    size_t ops = 0;
    size_t file_bytes = 0;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };

  // One form of the package under one setting, as a Mac measured it. The times are of all
  // functions.
  struct Trial {
    std::vector<std::string> passes;  // beyond the default ones
    std::string units;
    double first_load_ms = 0;
    double cached_load_ms = 0;
    double call_ms = 0;
    std::string problem;
    bool is_kept = false;
  };

  std::string input;
  std::string machine;  // that measured the next two
  std::vector<Trial> trials;
  std::optional<Trial> original;  // under the compute units that were kept
  size_t checked_regions = 0;
  double max_error = 0;
  double tolerance = 0;
  bool is_checked_whole = false;
  std::vector<LeftAlone> left_alone;
  std::vector<coreml::Repairer::Uncured> uncured;
  std::string function;  // the main one, which the next two are of
  CoreMLFacts before;
  CoreMLFacts after;
  std::vector<Function> other_functions;
  std::vector<Part> parts;
  bool changed = false;  // a .pte may change while its Core ML models do not
};

}  // namespace modelwhy
