#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/graph.h"

// Which array of an .npz is meant for which input.
namespace modelwhy {

// For each input of a .pte's method, the keyword or the dict's key that it was exported under. The
// file has no name for a positional argument, so that one's is empty.
std::vector<std::string> keyword_names(const Graph& method);

// For each array, the position of its input. An array that was saved without a name goes by its
// number, and another by its name, or else to the only input that it `fits`. The order in the file
// says nothing: numpy.savez puts named arrays first. Fails if that leaves any doubt.
std::vector<size_t> places_of(const std::vector<Value>& arrays,
                              const std::vector<std::string>& names,
                              const std::function<bool(const Value& array, size_t input)>& fits);

}  // namespace modelwhy
