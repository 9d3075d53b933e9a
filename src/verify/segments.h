#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

// Checking a method that cannot run whole, one stretch at a time.
namespace modelwhy {

// The names of the ops that the runner lacks, or whose results are random.
std::vector<std::string> foreign_ops(const Graph& method);

bool draws_random_numbers(const Graph& method);

// The method with those ops cut out: what they read is returned, and what they write is passed in,
// after the method's own outputs and inputs.
Graph segments_of(Graph method);

}  // namespace modelwhy
