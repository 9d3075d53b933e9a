#pragma once

#include "ir/graph.h"
#include "profile/profile.h"
#include "target/target.h"

// Times predicted from a graph alone. They rank ops, and tell whether a repair or a form gains.
namespace modelwhy {

// With `is_alone`, the graph is a layer that is called over and over, so its weights stay in the
// cache.
OpTimes predicted_times(const Graph& graph, const Target& target = default_target(),
                        bool is_alone = false);

// What a node takes longer if its pointer table is transient.
double table_building_ms(const Graph& graph, const Op& op, const Target& target);

}  // namespace modelwhy
