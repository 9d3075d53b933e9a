#pragma once

#include <optional>

#include "device/generation.h"
#include "device/interleaved.h"
#include "llm/decoders.h"
#include "passes/growth.h"
#include "passes/pipeline.h"
#include "passes/refusals.h"
#include "tasks/coreml_repair.h"
#include "tasks/memory_fit.h"
#include "tasks/open.h"
#include "tasks/precisions.h"
#include "tasks/verification.h"

namespace modelwhy {

struct FixOptions {
  std::string output;
  passes::Options passes;

  quantize::Allowed lossy;
  bool allow_backends = false;
  std::set<std::string> coreml_choices;  // the passes that were asked for
  passes::Growth max_growth;  // of the file and of its peak memory, if more than the default
  std::optional<int64_t> max_memory;
  std::map<std::string, Ints> max_shapes;  // lower bounds for dynamic inputs
  std::optional<int64_t> max_context;
  size_t parts = 1;  // how many packages a Core ML model is split into
  std::optional<double> tolerance;
  Measures accuracy;  // the limits of a lossy repair, with that one among them
  std::vector<Pin> pins;
  bool tune = false;
  double tune_seconds = 90;
  std::string plan_path;  // to write if forms are chosen, by `tune` or for a target; else to follow
  bool time = true;
  bool force = false;  // write the rebuilt file even if nothing is gained

  // Such as snr=30, and unlike a plain --tolerance.
  bool has_named_limit() const { return accuracy.size() > (tolerance ? 1 : 0); }
};

struct FileFacts {
  size_t file_bytes = 0;
  size_t planned_bytes = 0;
  size_t kernel_calls = 0;
  size_t delegate_calls = 0;
};

// The forms that layers were given, where a clock, a target's table or a plan chose them.
struct Choices {
  struct Row {
    std::string method;
    std::string layer;
    std::string form;
    size_t count = 0;
    int64_t added_bytes = 0;                        // to the file, by all of them
    std::optional<std::array<double, 2>> layer_ms;  // of one alone, before and after
  };
  struct Gain {
    std::string method;
    TimeChange change;  // against the repair without these forms
  };

  std::string by;  // "clock", "target", "plan" or "memory"; empty if none chose
  std::string target;
  std::string target_source;
  std::string plan_path;
  std::vector<Row> rows;
  std::vector<Gain> gains;
  size_t offered = 0;    // layers that have other forms
  size_t untimed = 0;    // kinds of layer that the time did not reach
  size_t too_large = 0;  // layers whose forms all need more room
};

struct Repair {
  struct Needs {
    std::string runtime;
    std::vector<std::string> backends;  // that the old file did without
    std::vector<std::string> kernels;   // likewise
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
    std::vector<Generation> generation;  // likewise, if it is a language model
  };
  struct LeftOut {
    std::string pass;
    std::string method;  // empty for all
    std::string reason;  // "check", "size", "memory" or "time"
    std::string cause;
    std::vector<std::string> ops;  // that it was kept from; empty for all
  };

  struct Bound {
    std::string method;
    std::string what;  // "input 0" or "context"
    Ints before;
    Ints after;
  };

  std::string output;
  bool changed = false;
  bool is_rebuilt = false;  // the ExecuTorch program was lifted and written anew
  std::string unchanged_because;
  std::vector<passes::PassResult> passes;
  FileFacts before;
  FileFacts after;
  Needs needs;
  Choices choices;
  std::vector<llm::Prefill> prefills;
  std::vector<BandedRun> bands;
  std::optional<MemoryFit> memory;       // under --max-memory
  std::optional<Precisions> precisions;  // of a lossy repair

  Verification check;
  std::vector<LeftOut> left_out;
  std::vector<passes::RefusedOps> declined;
  std::set<std::string> faults;  // of modelwhy's own
  // As measured in the last rebuilt file, even if that was not kept. The costliest is first.
  std::vector<Method> methods;
  std::vector<Bound> bounds;  // that were lowered
  std::string main_method;    // by --method, or by default
  bool is_narrowed = false;   // to that one, in the reports for people
  Workload workload;
  TimeChange total;        // of a workload that was given, if the rebuilt file was timed
  std::string machine;     // the device that checked and timed it; empty for this machine
  std::string unconfined;  // why the model ran without a sandbox, if it did
  std::vector<std::string> notes;
  std::optional<CoreMLRepair> coreml;
};

// Lifts, simplifies, lowers and checks, and only then writes the output.
Repair fix(const ModelOptions& model_options, FixOptions options);

std::vector<std::string> skippable_passes();

// After how many calls a slower load is made up for, if it is slower.
std::optional<size_t> calls_to_repay_load(const InterleavedTiming& timing);

}  // namespace modelwhy
