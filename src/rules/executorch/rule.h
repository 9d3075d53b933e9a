#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/workload.h"
#include "rewrite/ledger.h"
#include "rules/attention.h"
#include "rules/catalog.h"
#include "rules/finding.h"

namespace modelwhy::executorch_rules {

// What a rule looks at.
struct Context {
  const Model& model;
  const Graph& graph;    // the file's own, for matchers and for what is planned at the bounds
  const Graph& at_size;  // the same ops and values at the size that `times` are for
  const Dataflow flow;
  const OpTimes& times;
  const Workload& workload;
  const Graph& fixed;          // what `fix` would make of the graph
  std::vector<bool> repaired;  // by op: `fix` would remove or replace it
  std::vector<bool> claimed;   // by op: an earlier rule has explained it
  std::vector<Attention> attentions;
  std::map<OpId, passes::Refusal> refusals;  // why `fix` would leave an op

  // The unclaimed ops that are in the file and satisfy `wanted`.
  template <typename Predicate>
  std::vector<OpId> select(Predicate wanted) const {
    std::vector<OpId> ops;
    for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
      if (!claimed[id] && graph.ops[id].instruction >= 0 && wanted(graph.ops[id]))
        ops.push_back(id);
    }
    return ops;
  }

  OpId id_of(const Op& op) const { return static_cast<OpId>(&op - graph.ops.data()); }
  double time_of(const std::vector<OpId>& ops) const;
  // " (21 MB)" that the ops read and write, or "" if only the bounds of their sizes are known.
  std::string traffic_of(const std::vector<OpId>& ops) const;
  bool is_mostly_repaired(std::vector<OpId> ops) const;
  bool has_cross_attention() const;
  // "10 convolution, 2 mm": the costliest types.
  std::string census(const std::vector<OpId>& ops) const;
  // Whether the file shows that no partitioner was run.
  bool lacks_partitioner() const;
  // The backend that the method was lowered to, if XNNPACK has no part in it; else "".
  std::string other_backend() const;
};

// Advice for one case of a finding. A test follows each that is named in this folder.
struct Remedy {
  std::string_view advice;
  std::string_view code;
};

// Adds it to what the finding advises.
void advise(Finding& finding, const Remedy& remedy);

// Whether the op, a kernel or a node, turns floats into a quantized tensor.
bool is_quantizing(const Graph& graph, const Op& op);

// By op: the products that run in float on plain kernels though the model was quantized, with the
// conversions of their inputs and weights.
std::vector<bool> float_islands(const Graph& graph, const Dataflow& flow);

// A rule fills in the subject, the message and the ops, and the advice if the remedy in its doc
// is not enough. It may set the time, where that is not the sum of its ops'. What it only
// suspects becomes a note, which claims no ops and no time.
struct Rule {
  RuleDoc doc;
  std::optional<Finding> (*find)(const Context&);
  Severity most_severe = Severity::High;
  bool tells_fixable = false;  // since new ops in place of the old may do the same needless work
};

// A rule about something other than the time of a call, which sets the severity and `fixable` too.
struct FileRule {
  RuleDoc doc;
  std::optional<Finding> (*find)(const Context&);
};

extern const Rule kConstantWork;
extern const Rule kNoDelegate;
extern const Rule kUnchangedInput;
extern const Rule kSoftmaxGuard;
extern const Rule kMatmulAsMultiply;
extern const Rule kDtypeRoundTrip;
extern const Rule kSlowInt8;
extern const Rule kNeedlessCopy;
extern const Rule kUndelegatedOp;
extern const Rule kSlowNode;
extern const Rule kSplitGraph;
extern const Rule kTinyNodes;
extern const Rule kUnfusedAttention;
extern const Rule kEdgeTransposes;

extern const FileRule kOneTokenPrefill;
extern const FileRule kPaddedLength;
extern const FileRule kDuplicateWeights;
extern const FileRule kRepeatedPacking;
extern const FileRule kHighPeak;
extern const FileRule kOversizedArena;
extern const FileRule kFloatEmbedding;

}  // namespace modelwhy::executorch_rules
