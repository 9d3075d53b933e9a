#pragma once

#include "fit/band.h"
#include "target/target.h"

// The runs of ops that a method can be cut into, with what each needs of memory and time.
namespace modelwhy::fit {

// A method with its ops in the order that they would be written in. Each stretch is one call of
// XNNPACK, or one kernel.
Graph in_written_order(Graph graph);

// Sizes and times are for the whole tensors. In bands, each needs its share of those that scale.
struct Run {
  OpId first = 0;
  OpId end = 0;
  std::optional<size_t> axis;  // of the first result, if it is done in bands
  Reach reach;

  int64_t arena_bytes = 0;  // the most, apart from windows
  int64_t weight_bytes = 0;
  int64_t fixed_bytes = 0;  // of the workspace, for operands that all bands read whole
  // These scale.
  int64_t edge_bytes = 0;  // what is cut into windows, and joined from them
  int64_t workspace_bytes = 0;
  int64_t workspace_with_tables = 0;  // if those are transient
  int64_t table_bytes = 0;

  double ms = 0;
  double cached_ms = 0;  // were its tensors in the cache
  double table_ms = 0;   // for building its tables
  double copy_ms = 0;    // for cutting and joining, and for the ops that no band cuts
  double band_ms = 0;    // for each band, however small
  int64_t edges = 0;     // tensors that are cut or joined
};

// These take a graph in written order. The first gives a run for each of its stretches; the second
// all runs, those too, by their first op.
std::vector<Run> stretches_of(const Graph& graph, const Target& target);
// Bands of under 64 kB cost more in delegates than they save.
std::vector<Run> runs_of(const Graph& graph, const Target& target,
                         int64_t least_banded_bytes = 64 << 10);

}  // namespace modelwhy::fit
