#pragma once

#include "ir/graph.h"
#include "profile/recording.h"
#include "profile/workload.h"
#include "traces/executorch/etrecord.h"

// A recording names no methods. These give each of its routes one, and remark on those that the
// report will not show.
namespace modelwhy {

// Returns the main method: `wanted`, or else that in which most of the recorded time went. A route
// that fits several goes to the main one, or else to the first. Fails if the recording is not of
// this model.
std::string match_methods(Recording& recording, const Model& model, const std::string& wanted);

// Without a model each route is a method of its own. Returns the names of those to show, costliest
// first: `wanted` alone if it is given, or "" if there is only one route.
std::vector<std::string> name_methods(Recording& recording, const executorch::EtRecord* etrecord,
                                      const std::string& wanted);

// Of a recording whose routes have their methods.
Workload recorded_workload(const Recording& recording);

}  // namespace modelwhy
