#pragma once

#include "ir/graph.h"
#include "profile/profile.h"
#include "target/target.h"

// Times predicted from a graph alone. They rank ops, and tell whether a repair or a form gains.
namespace modelwhy {

// A node that reads and writes no more than this is not shared among threads.
constexpr double kMostBytesOnOneThread = 16384;

// With `is_alone`, the graph is a layer that is called over and over, so its weights stay in the
// cache.
OpTimes predicted_times(const Graph& graph, const Target& target = default_target(),
                        bool is_alone = false);

inline bool starts_call(const Op& op) { return op.node == 0 || op.kind == Kind::Delegate; }

// The time that delegate calls spend outside their nodes, by its cause.
struct Overhead {
  double of_calls_ms = 0;  // entering and leaving
  double of_nodes_ms = 0;  // setting each node up, which joining calls would not spare
};
Overhead overhead_of(const Graph& graph, const OpTimes& times);

// What a node takes longer if its pointer table is transient.
double table_building_ms(const Graph& graph, const Op& op, const Target& target);

}  // namespace modelwhy
