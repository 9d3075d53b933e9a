#pragma once

#include <string>

#include "formats/coreml/program.h"

namespace modelwhy::coreml {

// Whether `path` is, by its contents, something that read_program() takes: an .mlpackage, an
// .mlmodelc, an .mlmodel, a model.mil, or a zip of one.
bool is_model(const std::string& path);
Program read_program(const std::string& path, const ReadOptions& options);

bool calls_coreml(const Graph& method);
// A method of a .pte, with the ops of each Core ML call in the place of that call.
Program read_delegates(const Model& model, const Graph& method, const ReadOptions& options);

}  // namespace modelwhy::coreml
