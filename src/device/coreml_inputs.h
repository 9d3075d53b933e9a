#pragma once

#include <map>
#include <string>
#include <vector>

#include "device/arrays.h"
#include "device/input_share.h"
#include "formats/coreml/program.h"

// What the user gave for each function of a Core ML model.
namespace modelwhy {

// `main` is any of its functions. Only `function` is offered what names none, if there is one.
InputShare share_among_coreml_functions(const coreml::Program& main, const InputOptions& options,
                                        const std::string& function);

// The function at the size that its own options give. Positions among their shapes become names.
coreml::Program read_at_size(const std::string& path, const std::string& function,
                             InputOptions& options);

// In the order of `coreml::fed_inputs`.
Values coreml_arrays(const coreml::Program& program, const std::string& npz_path,
                     Arrays extent = Arrays::ForAllInputs);
// Those are the first of these.
std::vector<Values> coreml_samples(const coreml::Program& program, const std::string& npz_path,
                                   Arrays extent = Arrays::ForAllInputs, size_t most = SIZE_MAX);

// By the name of each input of the Core ML models in a .pte, the method's value that it is given.
std::map<std::string, ValueId> coreml_arguments(const Graph& method,
                                                const coreml::Program& program);

}  // namespace modelwhy
