#pragma once

#include <string>
#include <vector>

#include "device/input_share.h"

// What the user gave for each method of a .pte.
namespace modelwhy {

// Only `method` is offered what names no method, if there is one. The model must outlive the
// result.
InputShare share_among_methods(const Model& model, const InputOptions& options,
                               const std::string& method = "");

// From the export's keywords, an ETRecord or the Core ML model inside; empty where none knows.
std::vector<std::string> names_of_inputs(const Model& model, const Graph& method,
                                         const InputOptions& options);

// The inputs at the size that a method's own options give them, with data if those name a file.
// Fails if the method cannot take them.
Values sized_inputs(const Model& model, const Graph& method, const InputOptions& options);

// The same for each call that the file holds, of which that is the first.
std::vector<Values> sized_samples(const Model& model, const Graph& method,
                                  const InputOptions& options, size_t most = SIZE_MAX);

}  // namespace modelwhy
