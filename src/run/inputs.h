#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/runner.h"

namespace modelwhy {

struct InputOptions {
  std::string npz_path;
  std::map<std::string, Ints> shapes;  // by an input's name, or its position from 0
  // By method, the names of its inputs, where an ETRecord gave them.
  std::map<std::string, std::vector<std::string>> names;
};

// The user's inputs, or else made-up ones that the method should accept. Dynamic inputs have
// their largest size unless a shape is given.
Values example_inputs(const Model& model, const Graph& graph, const InputOptions& options);
// The same without options.
Values made_up_inputs(const Graph& graph);

}  // namespace modelwhy
