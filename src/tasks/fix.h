#pragma once

#include <optional>

#include "device/interleaved.h"
#include "passes/growth.h"
#include "passes/pipeline.h"
#include "passes/refusals.h"
#include "tasks/coreml_repair.h"
#include "tasks/open.h"
#include "tasks/verification.h"

namespace modelwhy {

struct FixOptions {
  std::string output;
  passes::Options passes;

  bool allow_fp16 = false;
  bool allow_backends = false;
  bool allow_unmeasured = false;
  passes::Growth max_growth;  // of the file and of its peak memory, if more than the default
  size_t parts = 1;           // how many packages a Core ML model is split into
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

  // What loading a method and calling it twice added to a process.
  struct Peak {
    int64_t before = 0;
    int64_t after = 0;
  };
  struct Method {
    std::string name;
    std::optional<InterleavedTiming> timing;  // of the old file and the new
    std::optional<Peak> peak;
  };
  struct LeftOut {
    std::string pass;
    std::string method;  // empty for all
    std::string reason;  // "check", "size" or "memory"
    std::string cause;
    std::vector<std::string> ops;  // that it was kept from; empty for all
  };

  std::string output;
  bool changed = false;
  bool is_rebuilt = false;  // the ExecuTorch program was lifted and written anew
  std::string unchanged_because;
  std::vector<passes::PassResult> passes;
  FileFacts before;
  FileFacts after;
  Needs needs;

  Verification check;
  std::vector<LeftOut> left_out;
  std::vector<passes::RefusedOps> declined;
  std::set<std::string> faults;  // of modelwhy's own
  // As measured in the last rebuilt file, even if that was not kept. The costliest is first.
  std::vector<Method> methods;
  std::string main_method;   // by --method, or by default
  bool is_narrowed = false;  // to that one, in the reports for people
  Workload workload;
  TimeChange total;        // of a workload that was given, if the rebuilt file was timed
  std::string unconfined;  // why the model ran without a sandbox, if it did
  std::vector<std::string> notes;
  std::optional<CoreMLRepair> coreml;
};

// Lifts, simplifies, lowers and checks, and only then writes the output.
Repair fix(const ModelOptions& model_options, const FixOptions& options);

std::vector<std::string> skippable_passes();

// After how many calls a slower load is made up for, if it is slower.
std::optional<size_t> calls_to_repay_load(const InterleavedTiming& timing);

}  // namespace modelwhy
