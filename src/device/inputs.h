#pragma once

#include <map>
#include <string>
#include <vector>

#include "device/runner.h"

namespace modelwhy {

struct InputOptions {
  std::string npz_path;                             // for each method that it fits
  std::map<std::string, std::string> method_files;  // by method, in place of that
  // By an input's name or its position from 0, for each method that it fits. "METHOD:" may come
  // before either.
  std::map<std::string, Ints> shapes;
  std::string shapes_flag = "--shape";  // that gave those
  // By method, the names of its inputs, where an ETRecord gave them.
  std::map<std::string, std::vector<std::string>> names;
  std::string names_path;  // of that ETRecord, if it was given for its names alone

  bool has_arrays() const { return !npz_path.empty() || !method_files.empty(); }
};

// The user's inputs for this method, or else made-up ones that it should accept. Dynamic inputs
// have their largest size unless a shape is given. Fails if a file or a shape serves no method.
Values example_inputs(const Model& model, const Graph& graph, const InputOptions& options);
// The same without options.
Values made_up_inputs(const Graph& graph);

}  // namespace modelwhy
