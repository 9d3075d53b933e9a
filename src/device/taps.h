#pragma once

#include <span>

#include "device/runner.h"

// Running a graph with chosen values as its outputs.
namespace modelwhy {

// The method, returning these values after its own outputs.
Graph with_taps(Graph method, std::span<const ValueId> taps);

// Writes a graph made from one of the model's methods as a program of its own.
MethodFile write_alone(const Model& model, Graph method, const std::string& path);

// What a graph without inputs gives on the stock runtime.
Values results_of(Graph graph, const RunOptions& options);

}  // namespace modelwhy
