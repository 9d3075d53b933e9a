#pragma once

#include <optional>

#include "passes/pipeline.h"
#include "run/measure.h"
#include "tasks/check_report.h"
#include "tasks/coreml_repair.h"
#include "tasks/open.h"

namespace modelwhy {

struct FixOptions {
  std::string output;
  passes::Options passes;
  bool embed_data = false;
  bool allow_fp16 = false;
  size_t parts = 1;  // how many packages a Core ML model is split into
  std::optional<double> tolerance;
  bool time = true;
  bool force = false;  // write the rebuilt file even if nothing is gained
};

struct FileFacts {
  size_t file_bytes = 0;
  size_t planned_bytes = 0;
  size_t kernel_calls = 0;
  size_t delegate_calls = 0;
};

struct Repair {
  struct Needs {
    std::string runtime;
    std::vector<std::string> backends;  // that the old file did without
  };

  std::string output;
  bool changed = false;
  bool is_rebuilt = false;  // the ExecuTorch program was lifted and written anew
  std::string unchanged_because;
  std::vector<passes::PassResult> passes;
  FileFacts before;
  FileFacts after;
  Needs needs;

  CheckReport check;
  std::optional<Race> race;
  std::vector<std::string> notes;
  std::optional<CoreMLRepair> coreml;
};

// Lifts, simplifies, lowers and checks, and only then writes the output.
Repair fix(const ModelOptions& model_options, const FixOptions& options);

// After how many calls a slower load is made up for, if it is slower.
std::optional<size_t> calls_to_repay_load(const Race& race);

}  // namespace modelwhy
