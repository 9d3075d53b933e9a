#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/runner.h"

namespace modelwhy {

struct InputOptions {
  std::string npz_path;
  std::map<std::string, Ints> shapes;  // by an input's name, or its position from 0
};

// The user's inputs, or else made-up ones that the method should accept. Dynamic inputs have
// their largest size unless a shape is given.
Values example_inputs(const Model& model, const Graph& graph, const InputOptions& options);
// The same without options.
Values made_up_inputs(const Graph& graph);

// Calls that exercise a method: `example`, fresh values, masks with some and with all positions
// off, dynamic inputs at other sizes, and positive values. The file does not say which axes may
// vary, so the method may refuse some of these.
std::vector<Values> varied_inputs(const Graph& graph, const Values& example);

// A call whose floats are all zero.
Values zero_inputs(const Graph& graph);

}  // namespace modelwhy
